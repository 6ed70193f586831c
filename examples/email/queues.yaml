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
      effect: external           # the provider takes an idempotency key, so a doubt is retried
      timeout: 10s
      backoff: {initial: 200ms}  # 30s by default; short, so that the example is
