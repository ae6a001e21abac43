package chaos

import (
	"slices"
	"testing"

	. "github.com/onsi/gomega"
)

func TestScheduleIsAFunctionOfTheSeed(t *testing.T) {
	g := NewWithT(t)
	g.Expect(plan(7, 200, 3)).To(And(HaveLen(200), Equal(plan(7, 200, 3)), Not(Equal(plan(8, 200, 3)))))
}

func TestEveryScheduleHasEveryKind(t *testing.T) {
	g := NewWithT(t)
	for seed := range uint64(50) {
		for _, count := range []int{len(shares), 24, 200} {
			schedule := plan(seed, count, 2)
			g.Expect(schedule).To(HaveLen(count))
			for _, s := range shares {
				g.Expect(slices.ContainsFunc(schedule, func(f fault) bool { return f.kind == s.kind })).To(BeTrue(), "seed %d, %d faults: no %s", seed, count, s.kind)
			}
			for i, f := range schedule {
				g.Expect(f.spares(i > count*2/3)).To(BeTrue())
			}
		}
	}
}
