package compat_test

import (
	"fmt"
	"regexp"
	"slices"
	"testing"
)

// zipMember matches the only optional field of a struct in the vectors' spec.
var zipMember = regexp.MustCompile(`,"zip":"."|"zip":".",`)

// A vectorPair holds the indexes of two vectors that have the same key.
type vectorPair struct{ first, second int }

// pairsWithOneKey returns each ordered pair of vectors that have the same key and a fingerprint.
func pairsWithOneKey(vectors []vector) (pairs []vectorPair) {
	for i, first := range vectors {
		for j, second := range vectors {
			if first.Want.Fingerprint != "" && first.Want.Key == second.Want.Key {
				pairs = append(pairs, vectorPair{i, j})
			}
		}
	}
	return pairs
}

// In TestConflictsAcrossVersions, the first vector of each pair claims the key on one build, and the second arrives
// on another. They must conflict if the release's fingerprints differ, except in the two cases that
// docs/compatibility.md lists.
func TestConflictsAcrossVersions(t *testing.T) {
	vectors := readVectors(t).Vectors
	pairs := pairsWithOneKey(vectors)

	stripped := slices.Clone(vectors)
	for i, v := range vectors {
		stripped[i].Body = zipMember.ReplaceAllString(v.Body, "")
	}
	withoutZip := release.decode(t, stripped)

	builds := []build{release, upgraded, today}
	for _, writer := range builds {
		stored := writer.decode(t, vectors)
		var questions []question
		for _, pair := range pairs {
			second := vectors[pair.second]
			q := question{Queue: second.Queue, Body: second.body(), Stored: stored[pair.first].Fingerprint}
			questions = append(questions, q)
		}

		for _, reader := range builds {
			t.Run(fmt.Sprintf("stored by %s, read by %s", writer.name, reader.name), func(t *testing.T) {
				upgrade := writer.name == release.name && reader.name != release.name
				rollback := writer.name != release.name && reader.name == release.name
				for i, got := range reader.ask(t, questions) {
					first := vectors[pairs[i].first]
					second := vectors[pairs[i].second]
					want := first.Want.Fingerprint != second.Want.Fingerprint
					switch {
					case rollback && first.LongFingerprint != "":
						want = false // the release does not compare the long form
					case upgrade && first.Want.Fingerprint == withoutZip[pairs[i].second].Fingerprint:
						want = false // the claim may come from a spec that did not have the field
					}
					if got.Conflict != want {
						t.Errorf("%s, and then %s: conflict is %v, want %v",
							first.Body, second.Body, got.Conflict, want)
					}
				}
			})
		}
	}
}
