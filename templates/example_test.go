package templates_test

import (
	"fmt"
	"log"
	"strings"

	"github.com/qgen-go/qgen/templates"
)

func ExampleSpec() {
	var starter strings.Builder
	if err := templates.Spec(&starter, "shop"); err != nil {
		log.Fatal(err)
	}
	header, _, _ := strings.Cut(starter.String(), "\n\n")
	fmt.Println(header)
	// Output:
	// # yaml-language-server: $schema=queues.schema.json
	// version: 1
	// package: shop
}
