package spec

import (
	"context"
	"os"
	"path/filepath"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/hubward/hubward/e2e/lab"
)

// WithNewField returns a copy of a chart in which one kind has spec.novelty, as in a
// later version.
func WithNewField(l *lab.Lab, release lab.Release, resource string) lab.Release {
	GinkgoHelper()
	next := filepath.Join(GinkgoT().TempDir(), "chart")
	Expect(os.CopyFS(next, os.DirFS(filepath.Join(l.Source, release.Chart)))).To(Succeed())
	file := filepath.Join(next, "templates", "crds", resource+".yaml")
	crd, err := os.ReadFile(file)
	Expect(err).NotTo(HaveOccurred())
	const specProperties = "\n            properties:\n"
	changed := strings.Replace(string(crd), specProperties, specProperties+"              novelty: {type: string}\n", 1)
	Expect(os.WriteFile(file, []byte(changed), 0o600)).To(Succeed())
	release.Chart = next
	return release
}

// DropNewFields takes a cluster back from WithNewField's chart, and lifts the guard of
// the CRDs for that, as the manual says.
func DropNewFields(ctx context.Context, cluster *lab.Cluster, release lab.Release) {
	GinkgoHelper()
	Eventually(ctx, func(g Gomega) {
		// An attempt that comes before the API server has noticed puts the binding back.
		g.Expect(cluster.Kubectl(ctx, "delete", "validatingadmissionpolicybinding", release.Name+"-crds")).Error().NotTo(HaveOccurred())
		g.Expect(cluster.Install(ctx, release, nil)).To(Succeed())
	}).Should(Succeed())
}
