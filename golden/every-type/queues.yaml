# Each type in each position, recursion, and defaults that a consumer overrides in part.
version: 1
x-money: &money {type: decimal, min: -0.50, max: 1e3}
defaults: {retry_delay: 1.5, in_doubt: hold, group_commit: true}
types:
  Tree:
    fields:
      left: {type: Tree, optional: true}
      children: map<list<Tree>>
  Nothing:
    fields: {}
messages:
  Everything:
    key: [at, price, ok]
    key_format: '{ok}{at}{price}'
    must_match: [tree.left.children, anything]
    fields:
      at: timestamp
      price: *money
      tip: {<<: *money, optional: true}
      ok: bool
      ratio: {type: float64, min: 0, max: 0.5}
      big: {type: int64, min: -9223372036854775808, max: 9223372036854775807}
      blobs: {type: list<bytes>, max_length: 2}
      days: map<date>
      ids: {type: list<uuid>, optional: true, min_length: 1}
      anything: list<json>
      tree: Tree
      nothing: Nothing
queues:
  everything:
    message: Everything
    consumer: {effect: transactional, backoff: {factor: 1.5, jitter: 0.25}, rate_limit: 3/s}
