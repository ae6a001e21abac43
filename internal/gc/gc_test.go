package gc

import (
	"runtime/debug"
	"testing"

	. "github.com/onsi/gomega"
)

func TestGOGCComesBeforeAProgramsDefault(t *testing.T) {
	for gogc, want := range map[string]int{"": 30, "200": 200} {
		t.Setenv("GOGC", gogc)
		before := debug.SetGCPercent(200)
		DefaultPercent(30)
		NewWithT(t).Expect(debug.SetGCPercent(before)).To(Equal(want))
	}
}
