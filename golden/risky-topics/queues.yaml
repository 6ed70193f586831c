version: 1
package: risky
messages:
  Changed: {key: [type, id], key_format: '{type}:{id}', fields: {type: string, id: int64}}
topics:
  unheard: {message: Changed}
  changes: {discriminator: type, messages: {created: Changed, deleted: Changed}}
queues:
  created: {topic: changes, only: created}
  deleted: {topic: changes, only: deleted}
