package nearest

import "testing"

func TestNameAndTypo(t *testing.T) {
	known := []string{"", "payments", "payouts", "shard-1", "shop-eu"}
	for name, want := range map[string][2]string{
		"paymnts": {"payments", "payments"}, "Payments": {"payments", "payments"}, "paymetns": {"payments", "payments"},
		"pymnts": {"payments", ""}, "shard-2": {"shard-1", ""}, "shop-us": {"shop-eu", ""}, "orders": {}, "x": {},
	} {
		if got := [2]string{Name(name, known), Typo(name, known)}; got != want {
			t.Errorf("%s: got %q, want %q", name, got, want)
		}
	}
}
