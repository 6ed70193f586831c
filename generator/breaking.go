package generator

import (
	"bytes"
	"context"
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

// Breaking reports what a spec breaks of an older one, which against names: a file, or "git:REF"
// for the same file at a revision. A finding is only a warning if its ID is in accept, or in a
// comment "# qgen:accept ID" that the older spec does not have.
func Breaking(ctx context.Context, specFile, against string, accept []string) (Report, error) {
	data, err := textfile.Read(specFile, spec.MaxSize)
	if err != nil {
		return Report{}, unreadable(specFile, err)
	}
	now, findings := spec.Load(specFile, data)
	if now == nil {
		return Report{Findings: findings}, nil
	}
	var oldData []byte
	if ref, inGit := strings.CutPrefix(against, "git:"); !inGit {
		oldData, err = textfile.Read(against, spec.MaxSize)
	} else if oldData, err = atRevision(ctx, specFile, ref); err == nil && oldData == nil {
		return Report{Text: escape.Unprintable(fmt.Sprintf("%s is not in %s, so it breaks nothing", specFile, ref)) + "\n"}, nil
	}
	if err != nil {
		return Report{}, err
	}
	old, findings := spec.Load(against, oldData)
	if old == nil {
		return Report{Findings: findings}, nil
	}

	list := finding.List{File: specFile}
	breaking.Compare(old, now, &list)
	findings = list.Sorted()
	added, landed := acceptedIn(data), acceptedIn(oldData)
	for i, f := range findings {
		if slices.Contains(accept, f.ID) || added[f.ID] > landed[f.ID] {
			findings[i].Severity, findings[i].Message = finding.Warning, "accepted: "+f.Message
		}
	}
	return Report{Findings: findings}, nil
}

var acceptComment = regexp.MustCompile(`#\s*qgen:accept\s+(\S+)`)

func acceptedIn(data []byte) map[string]int {
	ids := map[string]int{}
	for _, m := range acceptComment.FindAllSubmatch(textfile.Decode(data), -1) {
		ids[string(m[1])]++
	}
	return ids
}

// atRevision returns a file as git has it at ref, or nil if it is not there.
func atRevision(ctx context.Context, file, ref string) ([]byte, error) {
	git := func(args ...string) ([]byte, error) {
		var stderr bytes.Buffer
		cmd := exec.CommandContext(ctx, "git", args...)
		cmd.Dir, cmd.Stderr = filepath.Dir(file), &stderr
		out, err := cmd.Output()
		if err != nil {
			return nil, fmt.Errorf("git cannot read %s at %q (%w: %s); in a shallow clone, fetch that revision first", file, ref, err, bytes.TrimSpace(stderr.Bytes()))
		}
		return out, nil
	}
	if ref == "" || ref[0] == '-' {
		return nil, usagef("name a revision after git:, as in git:origin/main")
	}
	if listed, err := git("ls-tree", ref, "--", "./"+filepath.Base(file)); len(listed) == 0 {
		return nil, err
	}
	return git("cat-file", "blob", ref+":./"+filepath.Base(file))
}
