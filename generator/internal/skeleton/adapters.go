package skeleton

import (
	"slices"
	"strings"

	"github.com/qgen-go/qgen/generator/internal/gonames"
	"github.com/qgen-go/qgen/generator/internal/gopackage"
	"github.com/qgen-go/qgen/generator/internal/spec"
	"github.com/qgen-go/qgen/templates"
)

// This file plans the methods for a handler that was written before batch was turned on or off. Each new method
// calls the old one, so that the handler goes on working.

// addAdapters returns an adapter for each type that handles m for q with the method of the other batch setting.
// It records the new methods in the target's package.
func (p *planner) addAdapters(q *spec.Queue, m *spec.Message, qualifier string) []templates.Adapter {
	if q.Consumer.External {
		return nil
	}
	names := gonames.Message(m)
	before := &spec.Consumer{Batch: !q.Consumer.Batch}
	oldName, newName := names.HandlerMethod(before), names.HandlerMethod(q.Consumer)

	var adapters []templates.Adapter
	for _, typeName := range p.typesWithMethod[oldName] {
		methods := p.target.Package.Types[typeName].Methods
		old := methods[oldName]
		_, nameIsTaken := methods[newName]
		owner := p.queueOfType[typeName]
		// A type that belongs to no queue may be the handler of any queue that still needs the old method.
		servesQueue := owner == q || owner == nil && !p.isNeeded(m, before)
		if !servesQueue || !fits(old, before) || nameIsTaken {
			continue
		}

		variable, receiverType, _ := strings.Cut(old.Receiver, " ")
		if variable == "_" || variable+"." == qualifier {
			variable = "h"
		}
		adapter := templates.Adapter{Message: names.Type, Variable: variable, Type: receiverType}
		adapters = append(adapters, adapter)
		methods[newName] = gopackage.Method{Params: old.Params, TakesSlice: q.Consumer.Batch, Receiver: old.Receiver}
		p.typesWithMethod[newName] = append(p.typesWithMethod[newName], typeName)
	}
	return adapters
}

// isNeeded reports whether any queue of the spec handles m with the kind of method that c has.
func (p *planner) isNeeded(m *spec.Message, c *spec.Consumer) bool {
	carries := func(r *spec.Route) bool { return r.Message == m }
	return slices.ContainsFunc(p.queues, func(q *spec.Queue) bool {
		other := q.Consumer
		return other != nil && other.External == c.External && other.Batch == c.Batch &&
			slices.ContainsFunc(q.Routes, carries)
	})
}
