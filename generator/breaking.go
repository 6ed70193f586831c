package generator

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/qgen-go/qgen/generator/internal/breaking"
	"github.com/qgen-go/qgen/generator/internal/finding"
	"github.com/qgen-go/qgen/generator/internal/spec"
	"github.com/qgen-go/qgen/generator/internal/textfile"
	"github.com/qgen-go/qgen/internal/escape"
)

// Breaking reports what a spec breaks of an older one. The argument against names the older spec:
// a file, or "git:REF" for the same file at a revision.
//
// A finding is only a warning if it has been accepted: if its ID is in accept, or in a comment
// "# qgen:accept ID" that the older spec does not have.
func Breaking(ctx context.Context, specFile, against string, accept []string) (Report, error) {
	data, err := readSpecFile(specFile)
	if err != nil {
		return Report{}, err
	}
	now, findings := parseSpec(specFile, data)
	if now == nil {
		return Report{Findings: findings}, nil
	}

	var oldData []byte
	ref, inGit := strings.CutPrefix(against, "git:")
	if inGit {
		oldData, err = readAtRevision(ctx, specFile, ref)
	} else {
		oldData, err = textfile.Read(against, spec.MaxSize)
	}
	if errors.Is(err, errNotInRevision) {
		text := fmt.Sprintf("%s is not in %s, so it breaks nothing", specFile, ref)
		return Report{Text: escape.Unprintable(text) + "\n"}, nil
	}
	if err != nil {
		return Report{}, err
	}
	old, findings := parseSpec(against, oldData)
	if old == nil {
		return Report{Findings: findings}, nil
	}

	list := finding.List{File: specFile}
	breaking.Compare(old, now, &list)
	findings = list.Sorted()
	commentsNow, commentsBefore := countAcceptComments(data), countAcceptComments(oldData)
	for i, f := range findings {
		if slices.Contains(accept, f.ID) || commentsNow[f.ID] > commentsBefore[f.ID] {
			findings[i].Severity = finding.Warning
			findings[i].Message = "accepted: " + f.Message
		}
	}
	return Report{Findings: findings}, nil
}

var acceptComment = regexp.MustCompile(`#\s*qgen:accept\s+(\S+)`)

// countAcceptComments returns how many comments of a spec accept each ID.
func countAcceptComments(data []byte) map[string]int {
	counts := map[string]int{}
	for _, match := range acceptComment.FindAllSubmatch(textfile.Decode(data), -1) {
		counts[string(match[1])]++
	}
	return counts
}

var errNotInRevision = errors.New("the revision does not have the file")

// readAtRevision returns a file as git has it at ref, or errNotInRevision.
func readAtRevision(ctx context.Context, file, ref string) ([]byte, error) {
	if ref == "" || ref[0] == '-' { // git would take the second for an option.
		return nil, usagef("name a revision after git:, as in git:origin/main")
	}
	path := "./" + filepath.Base(file)
	listing, err := runGit(ctx, file, ref, "ls-tree", ref, "--", path)
	if err != nil {
		return nil, err
	}
	if len(listing) == 0 {
		return nil, errNotInRevision
	}
	return runGit(ctx, file, ref, "cat-file", "blob", ref+":"+path)
}

// runGit runs git in the folder of file, and returns its output. Its error names the file and ref.
func runGit(ctx context.Context, file, ref string, args ...string) ([]byte, error) {
	var stderr bytes.Buffer
	cmd := exec.CommandContext(ctx, "git", args...)
	cmd.Dir = filepath.Dir(file)
	cmd.Stderr = &stderr
	out, err := cmd.Output()
	if err != nil {
		return nil, fmt.Errorf("git cannot read %s at %q (%w: %s); in a shallow clone, fetch that revision first",
			file, ref, err, bytes.TrimSpace(stderr.Bytes()))
	}
	return out, nil
}
