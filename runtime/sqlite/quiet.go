package sqlite

import (
	"os"
	"sync"
	"time"
)

// quietAfter is how long the files of a database must stay unchanged to count as quiet. A commit shows only some time
// after its last write, once that is synced, and some file systems keep their times in whole seconds.
const quietAfter = 2 * time.Second

// A fileWatch tells from the size and the time of a database's files whether anybody is writing to it. It never opens
// them, because closing one would release the locks that this process holds on it.
type fileWatch struct {
	path string

	mu        sync.Mutex
	seen      [2]fileState // of the database and its write-ahead log
	changedAt time.Time    // when seen last changed
}

// A fileState is zero for a file that is missing.
type fileState struct{ size, modified int64 }

func stateOf(path string) fileState {
	info, err := os.Stat(path)
	if err != nil {
		return fileState{}
	}
	return fileState{size: info.Size(), modified: info.ModTime().UnixNano()}
}

// isQuiet reports whether the files are as its calls have found them for quietAfter.
func (w *fileWatch) isQuiet() bool {
	files := [2]fileState{stateOf(w.path), stateOf(w.path + "-wal")}
	w.mu.Lock()
	defer w.mu.Unlock()
	if isMissing := files[0] == (fileState{}); isMissing || files != w.seen {
		w.seen, w.changedAt = files, time.Now()
	}
	return time.Since(w.changedAt) >= quietAfter
}
