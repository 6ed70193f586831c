package generator_test

import (
	"context"
	"fmt"
	"log"
	"os"
	"path/filepath"

	"github.com/qgen-go/qgen/generator"
)

func ExampleGenerate() {
	dir, err := os.MkdirTemp("", "shop")
	if err != nil {
		log.Fatal(err)
	}
	defer func() { _ = os.RemoveAll(dir) }()

	report, err := generator.Generate("testdata/queues.yaml", generator.Options{Out: dir})
	if err != nil || report.Failed() {
		fmt.Println(err, report.Findings)
		return
	}
	for _, path := range report.Written {
		fmt.Println(filepath.Base(path))
	}
	// Output:
	// queues.gen.go
	// payments_handler.go
	// payments_handler_test.go
}

// A mistake in the spec is a finding. An error means that the file could not be read.
func ExampleCheck() {
	report, err := generator.Check("testdata/typo.yaml")
	if err != nil {
		log.Fatal(err)
	}
	for _, finding := range report.Findings {
		fmt.Println(finding)
	}
	fmt.Println("failed:", report.Failed())
	// Output:
	// testdata/typo.yaml:12:39: unknown key "max_retrys"; did you mean "max_retries"?
	// failed: true
}

func ExampleValidate() {
	valid, report, err := generator.Validate("testdata/queues.yaml", "payments", []string{"testdata/charge.json"})
	if err != nil || report.Failed() {
		log.Fatal(err, report.Findings)
	}
	fmt.Println(valid[0].Message, "with the key", valid[0].Key)
	// Output: ChargeRequested with the key payments:8812
}

// The stricter spec raises the least amount, so it would refuse messages that are already in the queue.
func ExampleBreaking() {
	report, err := generator.Breaking(context.Background(), "testdata/stricter.yaml", "testdata/queues.yaml", nil)
	if err != nil {
		log.Fatal(err)
	}
	for _, finding := range report.Findings {
		fmt.Println(finding.Severity, finding.ID)
	}
	// Output: error old-messages-refused:ChargeRequested.amount
}

func ExampleQueue_Keys() {
	queue, report, err := generator.LoadQueue("testdata/queues.yaml", "payments")
	if queue == nil {
		log.Fatal(err, report.Findings)
	}
	keys, err := queue.Keys("") // The queue has no tags.
	if err != nil {
		log.Fatal(err)
	}
	key, err := keys.Make([]string{"8812"})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(keys.Fields(), key)
	// Output: [order_id] payments:8812
}
