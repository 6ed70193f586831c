package wrangler

import (
	"crypto/sha256"
	"fmt"
	"strings"
	"testing"

	"github.com/qgen-go/qgen/runtime/worker"
)

func TestTheFirstMigrationIsTheReleasedOne(t *testing.T) {
	const released = "94aac2c173c4cc461227ab4f9565932e1cfa9b694409c0e3436ff82a7463991a"
	first := Migrations()[0]
	if sum := fmt.Sprintf("%x", sha256.Sum256([]byte(first.SQL))); first.Name != "0000_qgen.sql" || sum != released {
		t.Errorf("%s has changed, and wrangler would not apply it again; add a version instead", first.Name)
	}
}

func TestMigrationsHoldTheSchemaInWranglersOrder(t *testing.T) {
	var scripts []string
	previous := ""
	for _, m := range Migrations() {
		if m.Name <= previous { // Wrangler sorts files with the same number by their bytes.
			t.Errorf("wrangler would apply %s before %s", m.Name, previous)
		}
		previous = m.Name
		scripts = append(scripts, m.SQL)
	}
	if strings.Join(scripts, "\n") != worker.Schema() {
		t.Error("the files differ from worker.Schema")
	}
}
