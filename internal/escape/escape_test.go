package escape

import "testing"

func TestUnprintable(t *testing.T) {
	for text, want := range map[string]string{
		`é "世界" \ ` + "\ufffd":     `é "世界" \ ` + "\ufffd",
		"a\x1b[2J\r\n\u009b\u202e": `a\x1b[2J\r\n\u009b\u202e`,
		"\xff\xc3":                 `\xff\xc3`,
	} {
		if got := Unprintable(text); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}
