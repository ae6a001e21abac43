package names_test

import (
	"strings"
	"testing"

	. "github.com/onsi/gomega"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/hubward/hubward/internal/names"
)

func TestChildrenAreValidAndDistinct(t *testing.T) {
	g := NewWithT(t)
	long := strings.Repeat("a", 252)
	seen := map[string]bool{}
	for _, parts := range [][]string{
		{"a-b", "c"}, {"a", "b-c"}, {"a.b", "c"}, {"RegistryConfig", "", "x"},
		{long + "1"}, {long + "2"}, {strings.Repeat("a", 49), "b"}, {""},
	} {
		name := names.Child(parts...)
		g.Expect(validation.IsDNS1123Label(name)).To(BeEmpty(), name)
		g.Expect(seen).NotTo(HaveKey(name))
		seen[name] = true
	}
}

// Stored objects have these names, so they must never change.
func TestChildIsStable(t *testing.T) {
	NewWithT(t).Expect(names.Child("RegistryConfig", "", "docker-mirror")).To(Equal("registryconfig-docker-mirror-05334a11f1a4"))
}
