version: "2"
linters:
  default: standard
  enable: [bodyclose, copyloopvar, durationcheck, errorlint, gocritic, misspell, nolintlint, rowserrcheck, unconvert, usestdlibvars, wastedassign]
  settings:
    usestdlibvars:
      http-method: false # a Worker must not import net/http
    staticcheck:
      checks: [all, -ST1000, -ST1005] # generated packages have no package comment; skeletons' errors start with a method's name
formatters:
  enable: [gofmt]
issues:
  max-issues-per-linter: 0
  max-same-issues: 0
