package secret

import (
	"errors"
	"testing"
)

func TestHide(t *testing.T) {
	for dsn, want := range map[string]string{
		"postgres://bob:hun/ter2@db/shop":         "bob xxxxx xxxxx db",
		"postgres://bob:hun@ter2@db/shop":         "bob xxxxx xxxxx db",
		"postgres://bob:%68un@db/shop":            "bob xxxxx ter2 db",
		"postgres://bob@db/shop?password=hun&a=b": "bob xxxxx ter2 db",
		"host=db user=bob password = 'hun ter2'":  "bob xxxxx xxxxx db",
		"bob:hun:ter2@tcp(db)/shop":               "bob xxxxx xxxxx db",
		"nats://ter2@db:4222":                     "bob hun xxxxx db",
		"postgres://bob@db:5432/shop":             "bob hun ter2 db",
	} {
		if got := Hide(errors.New("bob hun ter2 db"), dsn).Error(); got != want {
			t.Errorf("%s: got %q, want %q", dsn, got, want)
		}
	}
}
