package importer_test

import (
	"os"
	"path/filepath"
	"slices"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/hubward/hubward/e2e/spec"
)

const testdata = "../../cli/importer/testdata"

// fleetWide are the inputs that select their own clusters.
var fleetWide = []string{"argo-cd-sets.yaml", "fleet.yaml", "ocm.yaml"}

var _ = Describe("What is imported", func() {
	files, _ := filepath.Glob(filepath.Join(testdata, "*.yaml"))
	It("has inputs to be tried on", func() { Expect(files).NotTo(BeEmpty()) })
	var samples []string
	if dir := os.Getenv("HUBWARD_SAMPLES"); dir != "" {
		samples, _ = filepath.Glob(filepath.Join(dir, "*", "*.yaml"))
	}
	It("is also tried on other projects' own samples", func() {
		spec.EnvOrSkip("HUBWARD_SAMPLES")
		Expect(samples).NotTo(BeEmpty())
	})
	files = append(files, samples...)

	for _, file := range files {
		folder, name := filepath.Base(filepath.Dir(file)), filepath.Base(file)
		accepted := func(ctx SpecContext, group string, flags ...string) {
			got := runImport(ctx, "", append(flags, "-f", file)...)
			Expect(got.Code).To(BeZero(), got.Stderr)
			Expect(got.Stdout).To(ContainSubstring("apiVersion: " + group))
			for _, obj := range objectsOf(got.Stdout) {
				Expect(admit(ctx, obj)).To(Succeed())
			}
		}

		Context("from "+folder+"/"+name, func() {
			if slices.Contains(fleetWide, name) {
				It("is accepted by a hub with its own placement", func(ctx SpecContext) { accepted(ctx, "hub.hubward.dev") })
			} else {
				It("is accepted by a spoke", func(ctx SpecContext) { accepted(ctx, "spoke.hubward.dev") })
			}

			const policies = "--cluster-selector=region=eu,tier!=canary"
			if folder == "fluidos" || name == "fluidos.yaml" {
				It("is not for a hub, and says why", func(ctx SpecContext) {
					Expect(runImport(ctx, "", policies, "-f", file)).To(And(failWith("no policy delivers a Solver"), failWith("no object that carries over")))
				})
			} else {
				It("is accepted by a hub", func(ctx SpecContext) { accepted(ctx, "hub.hubward.dev", policies) })
			}
		})
	}
})
