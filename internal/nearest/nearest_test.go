package nearest

import "testing"

func TestNameAndTypo(t *testing.T) {
	known := []string{"", "payments", "payouts", "shard-1", "shop-eu"}
	for _, tc := range []struct{ name, wantName, wantTypo string }{
		{"paymnts", "payments", "payments"},
		{"Payments", "payments", "payments"},
		{"paymetns", "payments", "payments"},
		{"pymnts", "payments", ""},
		{"shard-2", "shard-1", ""},
		{"shop-us", "shop-eu", ""},
		{"orders", "", ""},
		{"x", "", ""},
	} {
		if got := Name(tc.name, known); got != tc.wantName {
			t.Errorf("Name(%q) = %q, want %q", tc.name, got, tc.wantName)
		}
		if got := Typo(tc.name, known); got != tc.wantTypo {
			t.Errorf("Typo(%q) = %q, want %q", tc.name, got, tc.wantTypo)
		}
	}
}
