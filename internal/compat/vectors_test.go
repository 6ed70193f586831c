package compat_test

import (
	"bytes"
	"cmp"
	"encoding/json"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

var record = flag.Bool("record", false, "fill in the results of new vectors")

const vectorsPath = "release1/testdata/vectors.json"

// A vectorFile has the layout that docs/compatibility.md describes.
type vectorFile struct {
	Spec    string   `json:"spec"`
	Vectors []vector `json:"vectors"`
}

// A vector is a body, and the result that every version must give for it.
type vector struct {
	Name       string `json:"name"`
	Queue      string `json:"queue"`
	Body       string `json:"body,omitzero"`
	BodyBase64 []byte `json:"body_base64,omitzero"` // in place of a body that is not UTF-8
	MessageID  string `json:"message_id,omitzero"`
	Want       result `json:"want"`
	// LongFingerprint is what today's code stores in place of the release's fingerprint, if that differs.
	LongFingerprint string `json:"long_fingerprint,omitzero"`
}

func (v vector) body() []byte { return append([]byte(v.Body), v.BodyBase64...) }

// A result is what a consumer makes of a body: a message with a key, or a refusal.
type result struct {
	Message     string `json:"message,omitzero"`
	Key         string `json:"key,omitzero"`
	Fingerprint string `json:"fingerprint,omitzero"`
	Refused     string `json:"refused,omitzero"`
	Path        string `json:"path,omitzero"`
}

// A question is one input of the program release1/vectors.
type question struct {
	Queue     string
	Body      []byte
	MessageID string
	Stored    string // the fingerprint of an earlier claim on the key
}

// An answer is the program's output for one question.
type answer struct {
	result          // embedded, because its members are at the top level of the JSON
	Conflict bool   // whether the body conflicts with the stored fingerprint
	Sent     string // the body that a producer writes for the decoded message
}

// ask runs the build's program vectors.
func (b build) ask(t *testing.T, questions []question) (answers []answer) {
	t.Helper()
	input, err := json.Marshal(questions)
	ok(t, err)
	ok(t, json.Unmarshal(b.run(t, input, "vectors"), &answers))
	if len(answers) == 0 || len(answers) != len(questions) {
		t.Fatalf("%d answers to %d questions", len(answers), len(questions))
	}
	return answers
}

// decode returns the build's answer for each vector.
func (b build) decode(t *testing.T, vectors []vector) []answer {
	t.Helper()
	var questions []question
	for _, v := range vectors {
		questions = append(questions, question{Queue: v.Queue, Body: v.body(), MessageID: v.MessageID})
	}
	return b.ask(t, questions)
}

func readVectors(t *testing.T) (file vectorFile) {
	t.Helper()
	ok(t, json.Unmarshal(readFile(t, vectorsPath), &file))
	return file
}

func TestVectorsAreTheReleases(t *testing.T) {
	file := readVectors(t)
	if spec := string(readFile(t, "release1/vectors/queues.yaml")); file.Spec != spec {
		t.Errorf("the spec in %s is not that of the generated code", vectorsPath)
	}
	for i, got := range release.decode(t, file.Vectors) {
		v := &file.Vectors[i]
		if *record && v.Want == (result{}) {
			v.Want = got.result
		}
		if got.result != v.Want {
			t.Errorf("%s:\nthe release gives %+v\nthe vector wants  %+v", v.Name, got.result, v.Want)
		}
	}
	if *record {
		recordVectors(t, file)
	}
}

// recordVectors adds today's long fingerprints to new vectors, and rewrites the file.
func recordVectors(t *testing.T, file vectorFile) {
	for i, got := range today.decode(t, file.Vectors) {
		if v := &file.Vectors[i]; v.LongFingerprint == "" && got.Fingerprint != v.Want.Fingerprint {
			v.LongFingerprint = got.Fingerprint
		}
	}

	var text bytes.Buffer
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	encoder.SetIndent("", " ")
	ok(t, encoder.Encode(file))
	ok(t, os.WriteFile(vectorsPath, text.Bytes(), 0o644))
}

func TestVectorsOnGeneratedCode(t *testing.T) {
	vectors := readVectors(t).Vectors
	for _, b := range []build{upgraded, today} {
		t.Run(b.name, func(t *testing.T) {
			for i, got := range b.decode(t, vectors) {
				want := vectors[i].Want
				want.Fingerprint = cmp.Or(vectors[i].LongFingerprint, want.Fingerprint)
				if got.result != want {
					t.Errorf("%s:\ngot  %+v\nwant %+v", vectors[i].Name, got.result, want)
				}
			}
		})
	}
}

// TestVectorsAreSentAsTheReleaseSentThem checks that a consumer of the release can read what today's producer sends.
func TestVectorsAreSentAsTheReleaseSentThem(t *testing.T) {
	vectors := readVectors(t).Vectors
	want := release.decode(t, vectors)
	for _, b := range []build{upgraded, today} {
		for i, got := range b.decode(t, vectors) {
			if got.Sent != want[i].Sent {
				t.Errorf("%s, on %s:\ngot  %s\nwant %s", vectors[i].Name, b.name, got.Sent, want[i].Sent)
			}
		}
	}
}

func TestVectorsOnValidate(t *testing.T) {
	file := readVectors(t)
	dir := t.TempDir()
	ok(t, os.WriteFile(filepath.Join(dir, "queues.yaml"), []byte(file.Spec), 0o600))

	filesByQueue := map[string][]string{}
	for i, v := range file.Vectors {
		name := fmt.Sprint(i, ".json")
		ok(t, os.WriteFile(filepath.Join(dir, name), v.body(), 0o600))
		filesByQueue[v.Queue] = append(filesByQueue[v.Queue], name)
	}

	accepted := map[string]result{} // by file
	refused := map[string]string{}  // the finding, by file
	for queue, files := range filesByQueue {
		args := append([]string{"validate", "--format=json", "--queue", queue}, files...)
		cmd := today.command(t.Context(), t, "qgen", args...)
		cmd.Dir = dir
		out, _ := cmd.Output() // The command fails if it refuses any body.

		var report struct {
			Payloads []struct{ File, Message, Key string }
			Findings []struct{ File, Rule, Message string }
		}
		ok(t, json.Unmarshal(out, &report))
		for _, p := range report.Payloads {
			accepted[p.File] = result{Message: p.Message, Key: p.Key}
		}
		for _, f := range report.Findings {
			if f.Rule == "invalid-payload" {
				refused[f.File] = f.Message
			}
		}
	}

	for i, v := range file.Vectors {
		name := fmt.Sprint(i, ".json")
		want := result{Message: v.Want.Message, Key: v.Want.Key}
		if v.MessageID != "" && v.Want.Refused == "" {
			want.Key = v.Queue + ":ID" // a file has no id, and validate prints ID in its place
		}
		if accepted[name] != want {
			t.Errorf("%s:\ngot  %+v %s\nwant %+v", v.Name, accepted[name], refused[name], want)
		}
		namesPath := v.Want.Path == "" || strings.HasPrefix(refused[name], v.Want.Path+": ")
		if v.Want.Refused != "" && (refused[name] == "" || !namesPath) {
			t.Errorf("%s: got the finding %q, want one at %q", v.Name, refused[name], v.Want.Path)
		}
	}
}
