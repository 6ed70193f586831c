version: 1
package: func
defaults: {effect: external, max_retrys: 5}
messages:
  M: {key: [id], fields: {id: int64}}
queues:
  a: {message: M, consumer: {effect: external, max_retries: 2.9, max_batch_size: 010, max_concurrency: -1}}
  b: {message: M, consumer: {effect: external, backoff: {initial: 2h}, timeout: 9999999h, rate_limit: 2}}
  c: {message: M, consumer: {effect: external, keep_claims: 1h, group_commit: true, unknown_tag: ignore}}
  d: {message: M, consumer: {effect: transactional, in_doubt: hold, retry_delay: 25h, backoff: {jiter: 1}}}
  e: {message: M, consumer: {}, retention: 15d, max_retries: 1}
  f:
    message: M
    consumer:
      effect: exactly_once
      timeout: 1s
      timeout: 2s
      max_batch_timeout: 0.0001
