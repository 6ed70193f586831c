package main

import (
	"context"
	"errors"

	"github.com/qgen-go/qgen/runtime"
)

type tenantKey struct{}

// withTenant is middleware that puts the header "tenant" into the handler's context.
// A message without that header becomes a dead letter, and its handler does not run.
func withTenant(ctx context.Context, d runtime.Delivery, next func(context.Context) error) error {
	tenant := d.Header("tenant")
	if tenant == "" {
		return runtime.Permanent(errors.New(`the message has no header "tenant"`))
	}
	return next(context.WithValue(ctx, tenantKey{}, tenant))
}

// tenantOf returns the tenant that withTenant has put into ctx.
func tenantOf(ctx context.Context) string {
	tenant, _ := ctx.Value(tenantKey{}).(string)
	return tenant
}
