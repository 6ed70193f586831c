package main

import (
	"errors"
	"os"
	"runtime"
	"runtime/metrics"
	"runtime/pprof"
	"slices"
	"sync"
	"syscall"
	"time"
)

// A cost is what the measured part of a step has used.
type cost struct {
	wall time.Duration
	cpu  time.Duration // of this process, and so not of any server
}

// cpuMicros returns the CPU time in µs for each of n messages.
func (c cost) cpuMicros(n int) float64 { return c.cpu.Seconds() * 1e6 / float64(n) }

// startMeter begins the measured part of a step. Each call of the function that it returns gives the cost so far.
func startMeter() func() cost {
	start := time.Now()
	startCPU := cpuTime()
	return func() cost { return cost{wall: time.Since(start), cpu: cpuTime() - startCPU} }
}

func cpuTime() time.Duration {
	var usage syscall.Rusage
	_ = syscall.Getrusage(syscall.RUSAGE_SELF, &usage) // It fails only for wrong arguments.
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}

// profile runs fn, under a CPU profile if -cpuprofile is set.
func (b *bench) profile(fn func() error) (err error) {
	if b.cpuProfile == "" {
		return fn()
	}
	file, err := os.Create(b.cpuProfile)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, file.Close()) }()

	if err := pprof.StartCPUProfile(file); err != nil {
		return err
	}
	defer pprof.StopCPUProfile()
	return fn()
}

// watchHeap starts to sample the live heap. The function stop ends that, and returns the peak in MB.
func watchHeap() (stop func() float64) {
	runtime.GC()
	var samples []float64
	var watcher sync.WaitGroup
	done := make(chan struct{})
	watcher.Go(func() {
		live := []metrics.Sample{{Name: "/gc/heap/live:bytes"}}
		tick := time.Tick(20 * time.Millisecond)
		for {
			metrics.Read(live)
			samples = append(samples, float64(live[0].Value.Uint64())/1e6)
			select {
			case <-tick:
			case <-done:
				return
			}
		}
	})

	return func() float64 {
		close(done)
		watcher.Wait()
		return slices.Max(samples)
	}
}
