package spec

// These structs are the format of a spec. The loader binds a file to them, and the JSON Schema for
// editors is made from them, so a key, a range or a choice is stated once for both.

type specDoc struct {
	origin
	Schema   string            `json:"$schema,omitempty" jsonschema_description:"Where an editor finds this schema, for a spec in JSON."`
	Version  int               `json:"version" jsonschema:"minimum=1,maximum=1" jsonschema_description:"The version of the spec format."`
	Package  string            `json:"package,omitempty" jsonschema_description:"The name of the generated Go package. By default, that of the output folder."`
	Defaults settingsDoc       `json:"defaults,omitempty" jsonschema_description:"Consumer settings for every queue."`
	Types    table[typeDoc]    `json:"types,omitempty" jsonschema_description:"Structs and enums that fields can use."`
	Messages table[messageDoc] `json:"messages" jsonschema_description:"What can be sent."`
	Queues   table[queueDoc]   `json:"queues" jsonschema_description:"Queues by name: lower-case letters, digits and dashes."`
}

type declDoc struct {
	origin
	Doc    string `json:"doc,omitempty" jsonschema_description:"Becomes the Go doc comment."`
	GoName string `json:"go_name,omitempty" jsonschema_description:"The name in Go. It changes nothing on the wire, and no key."`
}

type typeDoc struct {
	declDoc
	Fields table[fieldDoc] `json:"fields,omitempty" jsonschema_description:"The members of a struct, by their names on the wire."`
	Enum   []enumValueDoc  `json:"enum,omitempty" jsonschema:"minItems=1" jsonschema_description:"The values of an enum, which are strings on the wire."`
	Open   bool            `json:"open,omitempty" jsonschema_description:"Whether the enum accepts values that are not listed."`
}

type enumValueDoc struct {
	declDoc
	Value string `json:"value" jsonschema_description:"The value on the wire."`
}

func (enumValueDoc) shorthand() string { return "value" }

type fieldDoc struct {
	declDoc
	Type      string   `json:"type" jsonschema_description:"string, bool, int32, int64, float64, decimal, uuid, timestamp, date, bytes, json, list<T>, map<T>, or a name from types."`
	Optional  bool     `json:"optional,omitempty" jsonschema_description:"Whether the member may be absent or null."`
	Min       *numeral `json:"min,omitempty" jsonschema_description:"The least value of a number or a decimal."`
	Max       *numeral `json:"max,omitempty" jsonschema_description:"The greatest value of a number or a decimal."`
	MinLength *int     `json:"min_length,omitempty" jsonschema:"minimum=0,maximum=8000000" jsonschema_description:"The least number of characters, bytes or items."`
	MaxLength *int     `json:"max_length,omitempty" jsonschema:"minimum=0,maximum=2147483647" jsonschema_description:"The greatest number of characters, bytes or items."`
	Pattern   string   `json:"pattern,omitempty" jsonschema_description:"A regular expression, in Go's syntax, that must match somewhere in a string."`
}

func (fieldDoc) shorthand() string { return "type" }

type messageDoc struct {
	declDoc
	Key       fieldList       `json:"key" jsonschema_description:"The fields that identify one operation, such as [order_id] or [payload.id]; or [$id], the broker's message id."`
	KeyFormat string          `json:"key_format,omitempty" jsonschema_description:"Replaces the layout of the key, as in 'order-{order_id}-charge'."`
	MustMatch fieldList       `json:"must_match,omitempty" jsonschema_description:"Fields in which a duplicate must equal the original. If it does not, it becomes a dead letter."`
	Fields    table[fieldDoc] `json:"fields" jsonschema_description:"The members of the message, by their names on the wire."`
}

type queueDoc struct {
	declDoc
	Message        string        `json:"message,omitempty" jsonschema_description:"The queue's only message."`
	Discriminator  string        `json:"discriminator,omitempty" jsonschema_description:"The member of the body that holds the tag."`
	Messages       table[string] `json:"messages,omitempty" jsonschema_description:"The queue's messages, by tag."`
	Retention      *period       `json:"retention,omitempty" jsonschema_description:"How long a broker that expires messages keeps one: 60s to 14d. By default 4d."`
	MaxMessageSize *int          `json:"max_message_size,omitempty" jsonschema:"minimum=2,maximum=8000000,default=127000" jsonschema_description:"The largest body, in bytes."`
	Consumer       *consumerDoc  `json:"consumer,omitempty" jsonschema_description:"How the queue is read. Leave it out if another service reads it."`
}

type consumerDoc struct {
	Effect string `json:"effect" jsonschema:"enum=transactional,enum=external" jsonschema_description:"transactional if the handler writes to the store's database, external if it calls another system."`
	settingsDoc
	DeadLetterQueue string `json:"dead_letter_queue,omitempty" jsonschema_description:"The name of the broker's own dead letter queue, where it has one. By default <queue>-dlq."`
}

type settingsDoc struct {
	origin
	InDoubt         string     `json:"in_doubt,omitempty" jsonschema:"enum=retry,enum=hold" jsonschema_description:"What follows an external effect whose outcome is unknown: a retry with the same key (the default), or a dead letter."`
	MaxRetries      *int       `json:"max_retries,omitempty" jsonschema:"minimum=0,maximum=100,default=5" jsonschema_description:"How many attempts follow the first."`
	Backoff         backoffDoc `json:"backoff,omitempty" jsonschema_description:"The delay after attempt n is min(initial × factor^(n-1), max)."`
	RetryDelay      *period    `json:"retry_delay,omitempty" jsonschema_description:"A fixed delay, in place of the back-off."`
	Timeout         *period    `json:"timeout,omitempty" jsonschema_description:"How long a handler may run. By default 30s if transactional, 15m if external."`
	OnPermanent     string     `json:"on_permanent,omitempty" jsonschema:"enum=dead_letter,enum=drop" jsonschema_description:"What follows runtime.Permanent: a dead letter (the default), or only a log line."`
	UnknownTag      string     `json:"unknown_tag,omitempty" jsonschema:"enum=retry,enum=ignore" jsonschema_description:"What follows a tag that is not listed: a retry (the default), or an ack."`
	KeepClaims      *period    `json:"keep_claims,omitempty" jsonschema_description:"How long a done key is remembered. By default for ever."`
	MaxConcurrency  *int       `json:"max_concurrency,omitempty" jsonschema:"minimum=1,maximum=250" jsonschema_description:"How many handlers run at once, across all processes."`
	RateLimit       *rate      `json:"rate_limit,omitempty" jsonschema_description:"How often handlers start, across all processes: 2/s, 100/m, 5/10s."`
	MaxBatchSize    *int       `json:"max_batch_size,omitempty" jsonschema:"minimum=1,maximum=100,default=10" jsonschema_description:"How many messages are fetched at once."`
	MaxBatchTimeout *period    `json:"max_batch_timeout,omitempty" jsonschema_description:"The longest that a broker may wait to fill a batch: up to 60s. By default 5s."`
	GroupCommit     *bool      `json:"group_commit,omitempty" jsonschema_description:"Lets the messages of a batch share a transaction, for which a handler may have to run again."`
}

type backoffDoc struct {
	origin
	Initial *period  `json:"initial,omitempty" jsonschema_description:"The delay after the first attempt. By default 30s."`
	Factor  *float64 `json:"factor,omitempty" jsonschema:"minimum=1,maximum=1000,default=2" jsonschema_description:"What each delay is multiplied by."`
	Max     *period  `json:"max,omitempty" jsonschema_description:"The longest delay: up to 24h. By default 1h."`
	Jitter  *float64 `json:"jitter,omitempty" jsonschema:"minimum=0,maximum=1,default=0" jsonschema_description:"The greatest share of a delay that is taken off at random."`
}
