messages:
  M:
    description: From another format.
    key: [$id]
    key_format: {$id}
    fields:
      a: {type: string, doc: One, two}
      sku: string?
      items: [LineItem]
      count: {type: int, required: true}
      tags: '[]string'
      attributes: map<string, string>
      color: {type: string, enum: [red]}
queues:
  q: {message: M}
