package registry

import (
	"testing"
	"time"

	. "github.com/onsi/gomega"
)

func TestAFailingMirrorIsAskedEverMoreRarely(t *testing.T) {
	var seconds []float64
	for failures := range int32(9) {
		seconds = append(seconds, verifyDelay(time.Minute, failures).Seconds())
	}
	NewWithT(t).Expect(seconds).To(Equal([]float64{60, 5, 10, 20, 40, 80, 160, 300, 300}))
}
