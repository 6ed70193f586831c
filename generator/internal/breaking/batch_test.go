package breaking_test

import "testing"

const withBatches = `
version: 1
messages:
  A: {key: [id], fields: {id: int64}}
  B: {key: [id], fields: {id: int64}}
queues:
  single: {discriminator: type, messages: {a: A, b: B}, consumer: {effect: transactional}}
  bulk: {discriminator: type, messages: {x: A}, consumer: {batch: true, effect: transactional}}
`

func TestBatches(t *testing.T) {
	checkChanges(t, withBatches, []change{
		{"{effect:", "{batch: true, effect:", "go-source-changed:SingleHandler", "no effect outside tx"},
		{"batch: true", "group_commit: true", "go-source-changed:BulkHandler", "one message in place of a batch"},
		{"batch: true", "batch: true, max_batch_size: 1000", "", ""},
		{"x: A", "x: A, y: B", "go-source-changed:BulkHandler.HandleBBatch new-messages-refused:bulk/y", ""},
	})
}
