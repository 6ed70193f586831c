package delivery

import (
	"time"

	"github.com/qgen-go/qgen/runtime/driver"
	"github.com/qgen-go/qgen/runtime/internal/core/protocol"
)

// A HandlerEnd tells the pauses of a queue how one run of a handler has ended.
type HandlerEnd struct {
	Message *driver.Message
	Key     string
	Signal  protocol.Signal
	Delay   time.Duration // for protocol.SignalThrottle: how long the queue is to pause
	Err     error         // nil for protocol.SignalSuccess
}

// noteHandlerEnd calls [Processor.OnHandlerEnd].
func (d *Delivery) noteHandlerEnd(result protocol.Result) {
	p := d.processor
	if p.OnHandlerEnd == nil {
		return
	}
	signal, delay := result.Signal()
	p.OnHandlerEnd(p.Phases.Final, HandlerEnd{
		Message: d.msg,
		Key:     d.job.Key,
		Signal:  signal,
		Delay:   delay,
		Err:     result.Err,
	})
}

func (d *Delivery) isProbe() bool { return d.processor.IsProbe != nil && d.processor.IsProbe(d.msg) }
