package gateway

import (
	"testing"

	. "github.com/onsi/gomega"

	linkv1 "github.com/hubward/hubward/proto/hubward/link/v1"
)

func TestAMessageThatWaitsToBeSentTakesAtMostTwiceItsSize(t *testing.T) {
	g := NewWithT(t)
	for _, size := range []int{1100, 33 << 10, 300 << 10} {
		data, err := newCodec().Marshal(&linkv1.Apply{Spec: make([]byte, size)})
		g.Expect(err).NotTo(HaveOccurred())
		g.Expect(cap(data[0].ReadOnlyData())).To(BeNumerically("<=", 2*size))
	}
}
