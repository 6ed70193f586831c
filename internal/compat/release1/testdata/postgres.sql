-- Written by the service's fill command on commit c78127a, and dumped by internal/compat/pin. Never edit it.
CREATE TABLE effects (
    kind character varying(20),
    order_id bigint,
    build character varying(20)
);
CREATE TABLE qgen_dead_letters (
    id text NOT NULL,
    open_as text COLLATE pg_catalog."C",
    scope text NOT NULL COLLATE pg_catalog."C",
    queue text NOT NULL COLLATE pg_catalog."C",
    message_id text NOT NULL,
    idempotency_key text NOT NULL COLLATE pg_catalog."C",
    attempts integer NOT NULL,
    reason text NOT NULL,
    sent_at bigint NOT NULL,
    failed_at bigint NOT NULL,
    alert_at bigint,
    redriven_at bigint,
    discarded_at bigint,
    lane text NOT NULL COLLATE pg_catalog."C",
    retention_seconds integer NOT NULL,
    redrivable integer NOT NULL,
    external_effect integer NOT NULL,
    last_error text NOT NULL,
    body bytea NOT NULL
);
CREATE TABLE qgen_messages (
    seq bigint NOT NULL,
    id text NOT NULL,
    lane text NOT NULL COLLATE pg_catalog."C",
    queue text NOT NULL COLLATE pg_catalog."C",
    retention_seconds integer NOT NULL,
    attempts integer DEFAULT 0 NOT NULL,
    receipt text,
    sent_at bigint NOT NULL,
    due_at bigint NOT NULL,
    last_error text,
    header text,
    body bytea NOT NULL
)
WITH (autovacuum_vacuum_scale_factor='0', autovacuum_vacuum_threshold='5000', autovacuum_vacuum_cost_delay='0', autovacuum_analyze_scale_factor='0.02', vacuum_index_cleanup='on', vacuum_truncate=off);
ALTER TABLE qgen_messages ALTER COLUMN seq ADD GENERATED ALWAYS AS IDENTITY (
    SEQUENCE NAME qgen_messages_seq_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1
);
CREATE TABLE qgen_migrations (
    version integer NOT NULL,
    oldest_version integer NOT NULL,
    applied_at bigint NOT NULL
);
CREATE TABLE qgen_processed_messages (
    scope text NOT NULL COLLATE pg_catalog."C",
    idempotency_key text NOT NULL COLLATE pg_catalog."C",
    queue text NOT NULL COLLATE pg_catalog."C",
    state text NOT NULL,
    token text NOT NULL,
    lease_until bigint NOT NULL,
    fingerprint text NOT NULL,
    message_id text NOT NULL,
    updated_at bigint NOT NULL
);
CREATE TABLE qgen_slots (
    scope text NOT NULL COLLATE pg_catalog."C",
    queue text NOT NULL COLLATE pg_catalog."C",
    slot integer NOT NULL,
    token text NOT NULL,
    lease_until bigint NOT NULL
);
CREATE TABLE qgen_turns (
    scope text NOT NULL COLLATE pg_catalog."C",
    queue text NOT NULL COLLATE pg_catalog."C",
    last_turn bigint NOT NULL
);
INSERT INTO effects (kind, order_id, build) VALUES ('charge', 1, 'release');
INSERT INTO effects (kind, order_id, build) VALUES ('receipt', 1, 'release');
INSERT INTO qgen_dead_letters (id, open_as, scope, queue, message_id, idempotency_key, attempts, reason, sent_at, failed_at, alert_at, redriven_at, discarded_at, lane, retention_seconds, redrivable, external_effect, last_error, body) VALUES ('3QOQ3Z6L5R7P6UYUHLXV3K5IVU', 'dab9889ad1648fffaccedbdd55cd9bb4fed0faf8ac689a30327422c5bdd62036', '', 'payouts', 'FSQT6XT2ACSLHQGKF3EOC55FV7', 'payouts:14', 1, 'in_doubt', 1798351975518, 1798351975525, 1798351975525, NULL, NULL, 'payouts', 345600, 1, 1, 'the bank did not answer', '\x7b226f726465725f6964223a31347d');
INSERT INTO qgen_dead_letters (id, open_as, scope, queue, message_id, idempotency_key, attempts, reason, sent_at, failed_at, alert_at, redriven_at, discarded_at, lane, retention_seconds, redrivable, external_effect, last_error, body) VALUES ('WQZJ6I4XS7BOEMAQIOZGXXQHKZ', 'c0c35ca4577cad551b42fc9616aef1ca6867f60aa5eabfab6e3a75fad65aa6ab', '', 'payments', 'XT3UJBRYLU5WVSDROD7JHC5J3Z', 'payments:1', 1, 'conflict', 1798351975515, 1798351975529, 1798351975529, NULL, NULL, 'payments', 345600, 1, 0, 'the key was claimed with other values in its must_match fields', '\x7b226f726465725f6964223a312c22616d6f756e74223a3230302c22637573746f6d6572223a7b226e616d65223a225a6fc3ab227d7d');
INSERT INTO qgen_dead_letters (id, open_as, scope, queue, message_id, idempotency_key, attempts, reason, sent_at, failed_at, alert_at, redriven_at, discarded_at, lane, retention_seconds, redrivable, external_effect, last_error, body) VALUES ('7UUM6V2P5JSFFRZCHTPG4JKDJ7', '7044eecadc1e13b45e7d61ce390f959487ae0d90b4196850a4098e20b10539ad', '', 'payments', 'CZAI4LADEA5ZQGOKDI6VXPRCCU', 'payments:2', 1, 'permanent', 1798351975515, 1798351975532, 1798351975532, NULL, NULL, 'payments', 345600, 1, 0, 'this build refuses the charge of 5 €', '\x7b226f726465725f6964223a322c22616d6f756e74223a3130302c22637573746f6d6572223a7b226e616d65223a225a6fc3ab227d2c226661696c735f6f6e223a2272656c65617365222c227065726d616e656e746c79223a747275657d');
INSERT INTO qgen_dead_letters (id, open_as, scope, queue, message_id, idempotency_key, attempts, reason, sent_at, failed_at, alert_at, redriven_at, discarded_at, lane, retention_seconds, redrivable, external_effect, last_error, body) VALUES ('W5MEHTYDWTMRIC2DZ54DBJDNQZ', '243183d6c71b0d5dfeac9a735905780f50fe9bddaa807427f4e4e5a945602a7c', '', 'payments', 'GF2WGCLCMGJBUOU2R2YPTNJ6XJ', '', 1, 'invalid', 1798351975517, 1798351975541, 1798351975541, NULL, NULL, 'payments', 345600, 1, 0, 'the body is not JSON: invalid character ''o'' in literal null (expecting ''u'')', '\x6e6f74204a534f4e');
INSERT INTO qgen_dead_letters (id, open_as, scope, queue, message_id, idempotency_key, attempts, reason, sent_at, failed_at, alert_at, redriven_at, discarded_at, lane, retention_seconds, redrivable, external_effect, last_error, body) VALUES ('F4NUDKQE7PWRIGTPONDLXNS5EH', '6f2eead2bc4cc84fce751f2187d149644c7156e538dd2a0c96433f5a5550d0d2', '', 'payments', 'E5CLVHJX5UYRYKMPUEA7L4WXBA', '', 1, 'invalid', 1798351975517, 1798351975542, 1798351975542, NULL, NULL, 'payments', 345600, 1, 0, 'the body is not JSON: invalid character ''\x00'' looking for beginning of value', '\x00ff275c');
INSERT INTO qgen_dead_letters (id, open_as, scope, queue, message_id, idempotency_key, attempts, reason, sent_at, failed_at, alert_at, redriven_at, discarded_at, lane, retention_seconds, redrivable, external_effect, last_error, body) VALUES ('3IQWTPU34FYXVSSHZDQZ6PDDSW', NULL, '', 'payments', 'RGOLUD4THXLS65AB4Y3AKVOMVP', 'payments:3', 1, 'permanent', 1798351975515, 1798351975539, NULL, NULL, 1798351975559, 'payments', 345600, 1, 0, 'this build refuses the charge of 5 €', '\x7b226f726465725f6964223a332c22616d6f756e74223a3130302c22637573746f6d6572223a7b226e616d65223a225a6fc3ab227d2c226661696c735f6f6e223a2272656c65617365222c227065726d616e656e746c79223a747275657d');
INSERT INTO qgen_dead_letters (id, open_as, scope, queue, message_id, idempotency_key, attempts, reason, sent_at, failed_at, alert_at, redriven_at, discarded_at, lane, retention_seconds, redrivable, external_effect, last_error, body) VALUES ('UCBOBCHGZWSBBNTEXZ55ZOL73W', NULL, '', 'payments', 'KQJZPNGDCTNOQWHAEYTK6OGLEV', 'payments:4', 1, 'permanent', 1798351975515, 1798351975541, NULL, 1798351976577, NULL, 'payments', 345600, 1, 0, 'this build refuses the charge of 5 €', '\x7b226f726465725f6964223a342c22616d6f756e74223a3130302c22637573746f6d6572223a7b226e616d65223a225a6fc3ab227d2c226661696c735f6f6e223a2272656c65617365222c227065726d616e656e746c79223a747275657d');
INSERT INTO qgen_messages (seq, id, lane, queue, retention_seconds, attempts, receipt, sent_at, due_at, last_error, header, body) OVERRIDING SYSTEM VALUE VALUES (13, 'BKC2LERJ4U6LZSDCFMSZBOKPNW', 'receipts', 'receipts', 345600, 0, NULL, 1798351975563, 1798351975563, NULL, NULL, '\x7b226f726465725f6964223a367d');
INSERT INTO qgen_messages (seq, id, lane, queue, retention_seconds, attempts, receipt, sent_at, due_at, last_error, header, body) OVERRIDING SYSTEM VALUE VALUES (14, 'YXMPMZ3BVOPTGSMSSLV4GX2XUI', 'receipts', 'receipts', 345600, 0, NULL, 1798351975564, 1798351975564, NULL, NULL, '\x7b226f726465725f6964223a377d');
INSERT INTO qgen_messages (seq, id, lane, queue, retention_seconds, attempts, receipt, sent_at, due_at, last_error, header, body) OVERRIDING SYSTEM VALUE VALUES (15, 'ONFJAUO4KJ3JGLBJ6QGC4RV4T5', 'payments', 'payments', 345600, 1, 'R4XHZYLJH73P2GGV4WKBSMA2BV', 1798351975565, 1798355681033, NULL, NULL, '\x7b226f726465725f6964223a382c22616d6f756e74223a3130302c22637573746f6d6572223a7b226e616d65223a225a6fc3ab227d7d');
INSERT INTO qgen_messages (seq, id, lane, queue, retention_seconds, attempts, receipt, sent_at, due_at, last_error, header, body) OVERRIDING SYSTEM VALUE VALUES (16, 'U2N4R6CPCUOJNV7ORUAK33UIEM', 'payments', 'payments', 345600, 1, 'QBIPUG6MAKLGNWQGC4L2KIF7ED', 1798351975565, 1798351976597, NULL, NULL, '\x7b226f726465725f6964223a392c22616d6f756e74223a3130302c22637573746f6d6572223a7b226e616d65223a225a6fc3ab227d7d');
INSERT INTO qgen_messages (seq, id, lane, queue, retention_seconds, attempts, receipt, sent_at, due_at, last_error, header, body) OVERRIDING SYSTEM VALUE VALUES (17, 'J2BPHA5G6M275DP2OYXMZ6S7DP', 'payments', 'payments', 345600, 1, NULL, 1798351975565, 1798351975568, 'busy', NULL, '\x7b226f726465725f6964223a31302c22616d6f756e74223a3130302c22637573746f6d6572223a7b226e616d65223a225a6fc3ab227d7d');
INSERT INTO qgen_messages (seq, id, lane, queue, retention_seconds, attempts, receipt, sent_at, due_at, last_error, header, body) OVERRIDING SYSTEM VALUE VALUES (18, 'KQJZPNGDCTNOQWHAEYTK6OGLEV', 'payments', 'payments', 345600, 0, NULL, 1798351976577, 1798351976577, NULL, NULL, '\x7b226f726465725f6964223a342c22616d6f756e74223a3130302c22637573746f6d6572223a7b226e616d65223a225a6fc3ab227d2c226661696c735f6f6e223a2272656c65617365222c227065726d616e656e746c79223a747275657d');
INSERT INTO qgen_messages (seq, id, lane, queue, retention_seconds, attempts, receipt, sent_at, due_at, last_error, header, body) OVERRIDING SYSTEM VALUE VALUES (19, '742HFWV4FYQ4HCHXNSZG6QTG4V', 'payments', 'payments', 345600, 0, NULL, 1798351976579, 1798351976579, NULL, NULL, '\x7b226f726465725f6964223a312c22616d6f756e74223a3130302c22637573746f6d6572223a7b226e616d65223a225a6fc3ab227d7d');
INSERT INTO qgen_messages (seq, id, lane, queue, retention_seconds, attempts, receipt, sent_at, due_at, last_error, header, body) OVERRIDING SYSTEM VALUE VALUES (20, 'AJT5VKMLQWKVTNVPSZ6EWHTRD4', 'payments', 'payments', 345600, 0, NULL, 1798351976579, 1798351976579, NULL, NULL, '\x7b226f726465725f6964223a312c22616d6f756e74223a3330302c22637573746f6d6572223a7b226e616d65223a225a6fc3ab227d7d');
INSERT INTO qgen_messages (seq, id, lane, queue, retention_seconds, attempts, receipt, sent_at, due_at, last_error, header, body) OVERRIDING SYSTEM VALUE VALUES (21, '4RK2NEGJKKVK5NAP3PVG4NZUOM', 'payments', 'payments', 345600, 0, NULL, 1798351976579, 1798351976579, NULL, NULL, '\x7b226f726465725f6964223a352c22616d6f756e74223a3130302c22637573746f6d6572223a7b226e616d65223a225a6fc3ab227d7d');
INSERT INTO qgen_messages (seq, id, lane, queue, retention_seconds, attempts, receipt, sent_at, due_at, last_error, header, body) OVERRIDING SYSTEM VALUE VALUES (22, '2DN6LJ3WHNIYE3XSM7JR75ZW5Z', 'payments', 'payments', 345600, 0, NULL, 1798351976579, 1798351976579, NULL, NULL, '\x7b226f726465725f6964223a31322c22616d6f756e74223a3130302c22637573746f6d6572223a7b226e616d65223a225a6fc3ab227d7d');
INSERT INTO qgen_messages (seq, id, lane, queue, retention_seconds, attempts, receipt, sent_at, due_at, last_error, header, body) OVERRIDING SYSTEM VALUE VALUES (23, 'BZUGPY7AOKLGN4ZJPURGHEOQR7', 'payments', 'payments', 345600, 0, NULL, 1798351976579, 1798355576579, NULL, NULL, '\x7b226f726465725f6964223a31312c22616d6f756e74223a3130302c22637573746f6d6572223a7b226e616d65223a225a6fc3ab227d7d');
INSERT INTO qgen_messages (seq, id, lane, queue, retention_seconds, attempts, receipt, sent_at, due_at, last_error, header, body) OVERRIDING SYSTEM VALUE VALUES (24, '2VGUWCT2SG22Q7ZUI6TZWIL4GW', 'outbox:', 'payments', 345600, 0, NULL, 1798351976580, 1798351976580, NULL, '{"traceparent":"00-0af7651916cd43dd8448eb211c80319c-b7ad6b7169203331-01"}', '\x7b226f726465725f6964223a31332c22616d6f756e74223a3130302c22637573746f6d6572223a7b226e616d65223a225a6fc3ab227d7d');
INSERT INTO qgen_migrations (version, oldest_version, applied_at) VALUES (1, 1, 1798351975511);
INSERT INTO qgen_processed_messages (scope, idempotency_key, queue, state, token, lease_until, fingerprint, message_id, updated_at) VALUES ('', 'payments:1', 'payments', 'done', '', 1798351975527, '6e0391e75aefa1f7:662ca929421220781ea70caed89654be', 'HN2BNVYK7O6LXQJWQX77XDWNH3', 1798351975527);
INSERT INTO qgen_processed_messages (scope, idempotency_key, queue, state, token, lease_until, fingerprint, message_id, updated_at) VALUES ('', 'payouts:14', 'payouts', 'running', 'CDUST5JXKG2RRW2EUVDMRKHOCM', 1798351975535, '', 'FSQT6XT2ACSLHQGKF3EOC55FV7', 1798351975523);
INSERT INTO qgen_processed_messages (scope, idempotency_key, queue, state, token, lease_until, fingerprint, message_id, updated_at) VALUES ('', 'receipts:1', 'receipts', 'done', '', 1798351975541, '', 'S6L2S7DJGMY2YTQGRXTYSBGAF6', 1798351975541);
INSERT INTO qgen_processed_messages (scope, idempotency_key, queue, state, token, lease_until, fingerprint, message_id, updated_at) VALUES ('', 'payments:5', 'payments', 'done', '', 1798351975561, '', '', 1798351975561);
INSERT INTO qgen_processed_messages (scope, idempotency_key, queue, state, token, lease_until, fingerprint, message_id, updated_at) VALUES ('', 'receipts:6', 'receipts', 'running', 'token-6', 1798355575561, '', 'earlier', 1798351975561);
INSERT INTO qgen_processed_messages (scope, idempotency_key, queue, state, token, lease_until, fingerprint, message_id, updated_at) VALUES ('', 'receipts:7', 'receipts', 'running', 'token-7', 1798351975564, '', 'earlier', 1798351975563);
INSERT INTO qgen_slots (scope, queue, slot, token, lease_until) VALUES ('', 'receipts', 0, 'token-6', 1798355575562);
INSERT INTO qgen_slots (scope, queue, slot, token, lease_until) VALUES ('', 'receipts', 1, 'token-7', 1798351975565);
INSERT INTO qgen_turns (scope, queue, last_turn) VALUES ('', 'receipts', 1798351975539000);
SELECT pg_catalog.setval('qgen_messages_seq_seq', 24, true);
ALTER TABLE ONLY qgen_dead_letters
    ADD CONSTRAINT qgen_dead_letters_open_as_key UNIQUE (open_as);
ALTER TABLE ONLY qgen_dead_letters
    ADD CONSTRAINT qgen_dead_letters_pkey PRIMARY KEY (id);
ALTER TABLE ONLY qgen_messages
    ADD CONSTRAINT qgen_messages_pkey PRIMARY KEY (seq);
ALTER TABLE ONLY qgen_migrations
    ADD CONSTRAINT qgen_migrations_pkey PRIMARY KEY (version);
ALTER TABLE ONLY qgen_processed_messages
    ADD CONSTRAINT qgen_processed_messages_pkey PRIMARY KEY (scope, idempotency_key);
ALTER TABLE ONLY qgen_slots
    ADD CONSTRAINT qgen_slots_pkey PRIMARY KEY (scope, queue, slot);
ALTER TABLE ONLY qgen_turns
    ADD CONSTRAINT qgen_turns_pkey PRIMARY KEY (scope, queue);
CREATE INDEX qgen_dead_letters_age ON qgen_dead_letters USING btree (failed_at, id);
CREATE INDEX qgen_dead_letters_alert ON qgen_dead_letters USING btree (scope, queue, alert_at);
CREATE INDEX qgen_dead_letters_key ON qgen_dead_letters USING btree (scope, idempotency_key);
CREATE INDEX qgen_messages_due ON qgen_messages USING btree (lane, due_at, seq);
CREATE INDEX qgen_processed_messages_age ON qgen_processed_messages USING btree (queue, scope, updated_at);
