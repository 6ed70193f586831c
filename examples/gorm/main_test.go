package main

import (
	"testing"

	"github.com/qgen-go/qgen/examples/internal/excerpt"
)

func Example() {
	main()
	// Output: order 8812 has 2 items
}

func TestGuideShowsThisCode(t *testing.T) {
	excerpt.Check(t, "../../docs/gorm.md")
}
