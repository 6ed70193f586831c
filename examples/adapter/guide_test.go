package adapter_test

import (
	"testing"

	"github.com/qgen-go/qgen/examples/internal/excerpt"
)

func TestGuideShowsThisCode(t *testing.T) {
	excerpt.Check(t, "../../docs/writing-an-adapter.md")
}
