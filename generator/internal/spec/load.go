package spec

import (
	"go/token"
	"reflect"

	"github.com/qgen-go/qgen/generator/internal/finding"
)

type loader struct {
	findings finding.List
	global   scope
	what     string // the file, in findings
	maxDepth int

	types        map[string]*Named
	typeNames    []string // the scalars first
	messages     map[string]*Message
	messageNames []string
}

func (l *loader) errorf(at Pos, format string, args ...any) {
	l.findings.Add(finding.Error, "invalid-spec", at, format, args...)
}

// Load checks the spec in data, and returns all its findings. The spec is nil if any is an error.
func Load(file string, data []byte) (*Spec, []finding.Finding) {
	l := &loader{findings: finding.List{File: file}, global: scope{}, what: "spec", maxDepth: maxDepth, types: map[string]*Named{}, messages: map[string]*Message{}}
	s := l.load(data)
	findings := l.findings.Sorted()
	if finding.HasError(findings) {
		return nil, findings
	}
	return s, findings
}

func (l *loader) load(data []byte) *Spec {
	source := l.parse(data)
	if source == nil {
		return nil
	}
	root := l.expand(source)
	if root == nil {
		return nil
	}
	if v := root.get("version"); v != nil && wholeNumber.MatchString(v.text) && !within(v.text, key{min: "-Inf", max: "1"}) {
		l.errorf(v.Pos, "this qgen reads specs of version 1, not %s; upgrade github.com/qgen-go/qgen", v.describe())
		return nil
	}
	var doc specDoc
	if !l.bind(root, reflect.ValueOf(&doc).Elem(), key{name: "the spec"}) {
		return nil
	}
	if doc.Package != "" && !ValidPackage(doc.Package) {
		l.errorf(doc.at("package"), "%s cannot be the name of a Go package; use lower-case letters, such as shop", quote(doc.Package))
	}

	s := &Spec{Package: doc.Package, Declared: l.global}
	s.Types = l.declareTypes(doc.Types)
	s.Messages = l.declareMessages(doc.Messages)
	for i, e := range doc.Types {
		l.defineType(s.Types[i], e)
	}
	for i, e := range doc.Messages {
		l.defineMessage(s.Messages[i], &e.value)
	}
	l.checkSizes(s)
	s.Queues = l.queues(doc.Queues, &doc.Defaults)
	if doc.Queues != nil && len(doc.Queues) == 0 {
		l.errorf(doc.at("queues"), "the spec needs a queue%s", missingHints["queues"])
	}
	l.warnOfSharedKeys(s)
	return s
}

// ValidPackage reports whether the go command can build and import a package of this name.
func ValidPackage(name string) bool {
	return token.IsIdentifier(name) && name != "_" && name != "init" && name != "documentation"
}
