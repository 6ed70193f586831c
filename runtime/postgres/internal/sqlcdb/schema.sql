CREATE TABLE charges (order_id bigint PRIMARY KEY, tags text[] NOT NULL DEFAULT '{}');
