package names

import (
	"encoding/json"
	"reflect"
	"testing"
)

func TestWireNamesSurvive(t *testing.T) {
	msg := OddMessage{
		Key: "k", AB: 1, Name: "n", Pair: "p", Dash: "d",
		UserIDs: []License{LicenseNone, LicenseAny, LicenseGPL3OrLater},
	}
	const want = `{"key":"k","a.b":1,"idempotency_key":"","validate":false,"名前":"n","élan":"",` +
		`"2fa":false,"a,b":"p","-":"d","userIDs":["","*","GPL-3.0+"],"type":""}`

	body, err := json.Marshal(msg)
	if err != nil || string(body) != want {
		t.Fatalf("got %s, %v", body, err)
	}

	var back OddMessage
	if err := json.Unmarshal(body, &back); err != nil || !reflect.DeepEqual(back, msg) {
		t.Errorf("got %+v, %v", back, err)
	}

	if key, err := (PrintsProducer{}).OddMessageKey(msg); key != "3d-prints/a%0A%2A%2F:k:1" {
		t.Errorf("got %s, %v", key, err)
	}
}
