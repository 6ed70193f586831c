package wrangler

import (
	"bytes"
	"fmt"
	"strings"

	"github.com/qgen-go/qgen/generator/internal/finding"
	"github.com/qgen-go/qgen/generator/internal/spec"
)

// Import returns a first spec for the queues of f, or nil after a finding. A wrangler file says
// nothing of bodies, keys or effects, so each of those is marked for a person to fill in.
func Import(f *File, findings *finding.List) []byte {
	im := importer{findings: findings, taken: map[string]bool{}, dead: map[string]int{}}
	for _, c := range f.Consumers {
		if c.DeadLetterQueue != c.Queue {
			im.dead[c.DeadLetterQueue]++
		}
	}
	seen := map[string]bool{}
	for _, c := range f.Consumers {
		if im.dead[c.Queue] == 0 && !seen[c.Queue] { // qgen drains a dead letter queue by itself
			im.consumer(im.queue(c.Queue, f.Env, c.at), c)
		}
		seen[c.Queue] = true
	}
	for _, p := range f.Producers {
		if !seen[p.Queue] && im.dead[p.Queue] == 0 {
			im.queue(p.Queue, f.Env, p.at)
		}
		seen[p.Queue] = true
	}
	if im.queues.Len() == 0 {
		findings.Add(finding.Error, "nothing-to-import", spec.Pos{}, "there is no queue to import; add one%s", f.EnvHint())
		return nil
	}
	if f.EnvHint() != "" {
		im.warnf(spec.Pos{}, "only the top level was imported; --env takes %s", strings.Join(f.Others, ", "))
	}
	return fmt.Appendf(nil, "version: 1\n\nmessages:\n%s\nqueues:\n%s", &im.messages, &im.queues)
}

type importer struct {
	findings         *finding.List
	messages, queues bytes.Buffer
	taken            map[string]bool // names of queues, and Go names
	dead             map[string]int  // how many queues have each dead letter queue
}

func (im *importer) warnf(at spec.Pos, format string, args ...any) {
	im.findings.Add(finding.Warning, "import", at, format, args...)
}

func (im *importer) queue(original, env string, at spec.Pos) (name string) {
	base := original
	if env != "" {
		base = strings.TrimSuffix(base, "-"+env)
	}
	base = spec.QueueName(base, "queue")
	name = base
	for n := 2; im.taken[name] || im.taken[name+"-dlq"] || im.taken[goName(name)]; n++ {
		name = fmt.Sprint(base, "-", n)
	}
	im.taken[name], im.taken[name+"-dlq"], im.taken[goName(name)] = true, true, true
	if name != original {
		im.warnf(at, "the queue %q is called %s in the spec; map the name with QueueNames", original, name)
	}
	im.warnf(at, "the file does not say what %q carries; its message has no fields, and the key $id, which stops no second send", original)
	fmt.Fprintf(&im.messages, "  %sMessage:\n    key: [$id]  # TODO: a placeholder; name the fields that identify one operation\n    fields: {}  # TODO\n", goName(name))
	fmt.Fprintf(&im.queues, "  %s:\n    message: %sMessage\n", name, goName(name))
	if name[0] <= '9' {
		fmt.Fprintf(&im.queues, "    go_name: %s\n", goName(name))
	}
	return name
}

func goName(queue string) string {
	if queue[0] <= '9' {
		queue = "queue-" + queue
	}
	return spec.Pascal(queue)
}

func (im *importer) consumer(name string, c Consumer) {
	im.queues.WriteString("    consumer:\n      effect: external  # TODO: a placeholder; transactional if the handler writes to the store's database\n")
	c.MaxRetries = new(float64(c.retries()))
	for _, s := range ranges(c) {
		if s.value != nil && s.holds() {
			fmt.Fprintf(&im.queues, "      %s: %d\n", s.key, int(*s.value))
		} else if s.value != nil {
			im.warnf(c.at, "the %s of %q is out of range, and was left out", s.key, c.Queue)
		}
	}
	switch dead := c.DeadLetterQueue; {
	case dead == "" || dead == name+"-dlq":
	case im.dead[dead] > 1 || im.taken[dead] || !queueName.MatchString(dead):
		im.warnf(c.at, "each queue needs a valid dead letter queue of its own, so %q gets %s-dlq in place of %q", c.Queue, name, dead)
	default:
		im.taken[dead] = true
		fmt.Fprintf(&im.queues, "      dead_letter_queue: %s\n", dead)
	}
}
