package runtime

import (
	"runtime/debug"
	"strings"
)

// maxServiceBytes leaves room for the scope within driver.MaxServiceBytes.
const maxServiceBytes = 250

// serviceName returns a name that all replicas and versions of one service have in common. It includes the scope,
// as two scopes share no claims.
func (c Config) serviceName() string {
	name := c.Service
	if name == "" {
		name = mainPackage()
	}
	if c.Scope != "" {
		name += " in scope " + c.Scope
	}
	return name
}

// mainPackage returns the import path of the program's main package, or the end of one that is too long.
func mainPackage() string {
	info, ok := debug.ReadBuildInfo()
	if !ok || info.Path == "" {
		return "unnamed"
	}
	return strings.ToValidUTF8(info.Path[max(0, len(info.Path)-maxServiceBytes):], "")
}
