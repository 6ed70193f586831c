# Names and text that are awkward in Go.
version: 1
package: names
types:
  license:
    doc: "Ends a comment */ and starts one /*\n+build ignore\ngo:generate rm\n\n\u202Eturns \0 \e[31m"
    enum: [GPL-3.0, {value: GPL-3.0+, go_name: GPL3OrLater}, {value: '', go_name: None}, {value: '*', go_name: Any, doc: Any at all.}, IN_PROGRESS, 1, "`\"\\x"]
messages:
  odd_message:
    key: [key, a.b]
    fields:
      key: string
      a.b: int32
      idempotency_key: string
      validate: {type: bool, go_name: ShouldValidate}
      名前: {type: string, go_name: Name}
      élan: string
      2fa: {type: bool, go_name: TwoFactor}
      a,b: {type: string, go_name: Pair}
      '-': {type: string, go_name: Dash}
      userIDs: list<license>
      type: {type: string, pattern: '^`"\\*/$|^$'}
queues:
  3d-prints:
    go_name: Prints
    discriminator: 'the "kind"'
    messages: {"a\n*/": odd_message}
    consumer: {effect: external}
