version: "2"
linters:
  default: standard
  enable:
    - bodyclose
    - copyloopvar
    - durationcheck
    - errorlint
    - gocognit
    - gocritic
    - lll
    - misspell
    - nakedret
    - nolintlint
    - revive
    - rowserrcheck
    - unconvert
    - usestdlibvars
    - wastedassign
  settings:
    gocognit:
      min-complexity: 30
    lll:
      line-length: 120
      tab-width: 4
    misspell:
      extra-words: # words that a newcomer would have to learn; docs/architecture.md has the glossary
        - {typo: anew, correction: again}
        - {typo: bell, correction: notifier}
        - {typo: buried, correction: deadlettered}
        - {typo: buries, correction: deadletters}
        - {typo: door, correction: lock}
        - {typo: station, correction: runner}
        - {typo: twin, correction: duplicate}
        - {typo: twins, correction: duplicates}
        - {typo: wary, correction: careful}
    nakedret:
      max-func-lines: 0
    revive:
      rules:
        - name: exported # each exported name has a doc comment
          arguments: [disable-stuttering-check]
    usestdlibvars:
      http-method: false # a Worker must not import net/http
    staticcheck:
      # Generated packages have no package comment, and the errors of skeletons start with a method's name.
      checks: [all, -ST1000, -ST1005]
  exclusions:
    rules:
      - path: internal/compat/release1/ # frozen as the first release left it
        linters: [gocognit, lll, misspell, nakedret, revive]
      - path: golden/.*_handler\.go # skeletons, as the generator has written them
        linters: [lll]
formatters:
  enable: [gofmt]
issues:
  max-issues-per-linter: 0
  max-same-issues: 0
