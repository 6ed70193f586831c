// Package payments is the generated code of the benchmark.
package payments

//go:generate go tool qgen generate queues.yaml --handlers none

// Key does what a consumer does with a body before it claims the key: it decodes and validates the body, and computes
// its key and fingerprint.
func Key(body []byte) (string, error) {
	parsed, err := queuePayments.Parse(body)
	if err != nil {
		return "", err
	}
	_, identity, err := messagePayment.Decode(parsed, "id")
	return identity.Key, err
}
