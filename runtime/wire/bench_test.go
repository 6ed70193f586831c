package wire_test

import "testing"

func BenchmarkDecode(b *testing.B) {
	const body = `{"id":8812,"name":"EUR","count":4200,"price":"12.50","at":"2026-01-31T09:30:00Z",
		"next":{"id":1,"name":"Main Street 1","uuid":"123e4567-e89b-12d3-a456-426614174000"}}`
	for name, mustMatch := range map[string]string{"nothing": "", "scalars": "count name", "struct": "count next"} {
		m := message("id", mustMatch)
		b.Run(name, func(b *testing.B) {
			b.ReportAllocs()
			for b.Loop() {
				if _, _, err := decode(queue, m, body); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}
