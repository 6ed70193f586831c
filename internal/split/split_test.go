package split_test

import (
	"fmt"
	"slices"
	"testing"

	"github.com/qgen-go/qgen/internal/split"
)

func TestWithin(t *testing.T) {
	for _, c := range []struct {
		sizes []int
		want  string
	}{
		{nil, "[]"},
		{[]int{1, 1, 1, 1}, "[[1 1 1] [1]]"},
		{[]int{5, 5, 1}, "[[5 5] [1]]"},
		{[]int{11, 1, 11}, "[[11] [1] [11]]"},
	} {
		parts := slices.Collect(split.Within(c.sizes, 3, 10, func(size int) int { return size }))
		if got := fmt.Sprint(parts); got != c.want {
			t.Errorf("%v: got %s, want %s", c.sizes, got, c.want)
		}
	}
}
