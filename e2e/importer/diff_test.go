package importer_test

import (
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
)

var _ = Describe("hubward diff", func() {
	const policy = `apiVersion: hub.hubward.dev/v1alpha1
kind: TuningPolicy
metadata: {name: typed}
spec:
  placement: {clusterSelector: {}}
  template: {sysctls: {vm.swappiness: "1"}}
`

	DescribeTable("names the file and the cause of", func(ctx SpecContext, right, wrong, cause string) {
		Expect(runCapped(ctx, folderWith(strings.Replace(policy, right, wrong, 1)), "hubward diff -f in.yaml")).To(refuse(2, "in.yaml", cause))
	},
		Entry("a misspelt kind", "TuningPolicy", "TUNINGPOLICY", "check how kind and apiVersion are spelled"),
		Entry("a missing name", "name: typed", "", "has no metadata.name"),
		Entry("a no-break space", "kind: ", "kind:\u00A0", "line 2 has a no-break space"),
	)
})
