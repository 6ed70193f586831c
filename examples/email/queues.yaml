# yaml-language-server: $schema=../../schemas/queues.schema.json
version: 1
package: main

messages:
  WelcomeEmail:
    key: [user_id]
    fields:
      user_id: string
      address: {type: string, max_length: 254}

queues:
  emails:
    message: WelcomeEmail
    consumer:
      effect: external           # The provider takes an idempotency key, so an unknown outcome is retried.
      timeout: 10s
      backoff: {initial: 200ms}  # The default is 30s, which is too long for an example.
