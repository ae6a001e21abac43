package install_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/hubward/hubward/e2e/lab"
)

var _ = Describe("make dist", func() {
	It("has a checksum for every file", func(ctx SpecContext) {
		files, err := os.ReadDir(dist)
		Expect(err).NotTo(HaveOccurred())
		checked := run(ctx, nil, "env", "--chdir", dist, "sha256sum", "--check", "--strict", "checksums.txt")
		Expect(strings.Split(checked, "\n")).To(HaveLen(len(files) - 1))
	})

	DescribeTable("refuses", func(ctx SpecContext, setting, message string) {
		cmd := exec.CommandContext(ctx, filepath.Join(source, "hack", "dist.sh"))
		cmd.Env = append(os.Environ(), "VERSION=v1.0.0", "DIST="+GinkgoT().TempDir(), setting)
		out, err := cmd.CombinedOutput()
		Expect(err).To(HaveOccurred())
		Expect(out).To(ContainSubstring(message))
	},
		Entry("a commit for a version", "VERSION=8aafbcb-dirty", "must be like v1.2.3"),
		Entry("a prefix that no registry takes", "IMAGE_PREFIX=Example.com/Team/", "lower case"),
		Entry("an unknown platform", "PLATFORMS=linux/z80", "go tool dist list"),
	)

	It("joins a spoke with the packaged chart, and delivers a policy", func(ctx SpecContext) {
		cli := theLab.Binary("hubward")
		Expect(hubward(ctx, cli, "version")).To(HavePrefix("hubward %s (chart %s,", version, version[1:]))
		token, err := hub.CreateToken(ctx, "hub", nil)
		Expect(err).NotTo(HaveOccurred())
		Expect(hub.Install(ctx, packaged(lab.SpokeRelease), token.Values())).To(Succeed())
		Expect(hub.WaitConnected(ctx, "hub")).To(Succeed())
		deliver(ctx, cli, hub)
		Expect(hubward(ctx, cli, "describe spoke hub")).To(MatchRegexp(`Hubward: +%s\n`, version))

		By("finding the same images in the embedded chart")
		images := func() (string, error) {
			return hub.Kubectl(ctx, "get", "deployments,daemonsets", "--all-namespaces", "-o", "jsonpath={..image}")
		}
		before, err := images()
		Expect(err).NotTo(HaveOccurred())
		Expect(strings.Fields(before)).To(And(HaveLen(3), HaveEach(MatchRegexp(`/hubward-(hub|spoke|node):%s$`, version))))
		hubward(ctx, cli, "join --hub-context hub --context hub")
		Expect(images()).To(Equal(before))
		Expect(hubward(ctx, cli, "doctor")).To(ContainSubstring(" 0 failed"))
	})
})
