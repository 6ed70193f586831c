package isolation

import (
	"reflect"
	"sync"

	"github.com/qgen-go/qgen/runtime/driver"
)

// A crash ends the whole process, also if the application calls Run once for each queue. So all calls of Run
// with the same store share one gate, and these variables hold the gates that are in use.
var (
	sharedMu    sync.Mutex
	sharedGates = map[driver.Store]*sharedGate{}
)

type sharedGate struct {
	gate  Gate
	users int
}

// ForStore returns the process's gate for a store. The caller may use it until it calls release.
func ForStore(store driver.Store) (gate *Gate, release func()) {
	if !reflect.ValueOf(store).Comparable() {
		// Such a store cannot be the key of a map, so it shares its gate with nobody.
		return new(Gate), func() {}
	}

	sharedMu.Lock()
	defer sharedMu.Unlock()
	shared := sharedGates[store]
	if shared == nil {
		shared = new(sharedGate)
		sharedGates[store] = shared
	}
	shared.users++

	return &shared.gate, func() {
		sharedMu.Lock()
		defer sharedMu.Unlock()
		shared.users--
		if shared.users == 0 {
			delete(sharedGates, store)
		}
	}
}
