package main

import (
	"github.com/spf13/pflag"

	"github.com/qgen-go/qgen/generator"
)

const defaultSpec = "queues.yaml"

// queueFlags are the flags that name one queue of a spec.
type queueFlags struct {
	spec string
	name string
}

func defineQueueFlags(flags *pflag.FlagSet) *queueFlags {
	f := &queueFlags{}
	flags.StringVar(&f.spec, "spec", defaultSpec, "the spec's `FILE`")
	flags.StringVar(&f.name, "queue", "", "the `NAME` of the queue, unless the spec has only one")
	return f
}

// load reads the queue from the spec. If the spec has errors, it prints them.
func (f *queueFlags) load(term *terminal) (*generator.Queue, error) {
	q, report, err := generator.LoadQueue(f.spec, f.name)
	return q, term.reportFindings(report, err)
}
