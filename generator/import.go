package generator

import (
	"errors"
	"fmt"
	"io/fs"

	"github.com/qgen-go/qgen/generator/internal/importer"
	"github.com/qgen-go/qgen/generator/internal/textfile"
)

// ImportOptions say how a spec is started from other files.
type ImportOptions struct {
	Out string // the new file; if empty, the spec goes to the report's Text
	// Keys are key fields, as "a,b" for each message that has them, or as "Message=a,b".
	// A message without one gets a key that is marked as a suggestion.
	Keys  []string
	Queue string // the name of the queue of sample payloads; by default the first file's
	Env   string // of a wrangler file
}

// ImportAsyncAPI starts a spec from an AsyncAPI document. It follows references to local files,
// and never to the network.
func ImportAsyncAPI(file string, o ImportOptions) (Report, error) {
	return o.deliver(importer.AsyncAPI(file, o.Keys))
}

// ImportJSON starts a spec from files that each hold a sample of one message.
func ImportJSON(files []string, o ImportOptions) (Report, error) {
	if len(files) == 0 {
		return Report{}, usagef("name a file that holds a payload")
	}
	samples := make([]importer.Sample, len(files))
	for i, file := range files {
		data, err := textfile.Read(file, importer.MaxSample)
		if err != nil {
			return Report{}, err
		}
		samples[i] = importer.Sample{File: file, Data: data}
	}
	return o.deliver(importer.Samples(samples, o.Queue, o.Keys))
}

func (o ImportOptions) deliver(text []byte, findings []Finding) (Report, error) {
	if text == nil || o.Out == "" {
		return Report{Findings: findings, Text: string(text)}, nil
	}
	if err := textfile.Create(o.Out, text); errors.Is(err, fs.ErrExist) {
		return Report{}, fmt.Errorf("%s exists, and an import replaces nothing; choose another --out", o.Out)
	} else if err != nil {
		return Report{}, err
	}
	return Report{Findings: findings, Written: []string{o.Out}}, nil
}
