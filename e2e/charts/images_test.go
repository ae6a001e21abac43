package charts_test

import (
	"context"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/hubward/hubward/e2e/lab"
)

// captured returns what a pattern's group holds in each match.
func captured(pattern, text string) (groups []string) {
	for _, match := range regexp.MustCompile(pattern).FindAllStringSubmatch(text, -1) {
		groups = append(groups, match[1])
	}
	return groups
}

var _ = Describe("make images", func() {
	var clone string

	// build returns the images that Docker was asked for. Its stand-in only prints its arguments.
	build := func(ctx context.Context, variables ...string) []string {
		GinkgoHelper()
		cmd := exec.CommandContext(ctx, "make", append([]string{"--silent", "--directory", clone, "images", "MAKE=true"}, variables...)...)
		cmd.Env = []string{"PATH=" + clone + ":" + os.Getenv("PATH")}
		out, err := cmd.CombinedOutput()
		Expect(err).NotTo(HaveOccurred(), "%s", out)
		images := captured(`--tag (\S+)`, string(out))
		Expect(images).To(HaveLen(3))
		return images
	}
	askedFor := func(ctx context.Context, values lab.Values) (images []string) {
		GinkgoHelper()
		for _, release := range []lab.Release{lab.HubRelease, lab.SpokeRelease} {
			release.Chart = filepath.Join(clone, release.Chart)
			rendered, err := theLab.Template(ctx, release, values)
			Expect(err).NotTo(HaveOccurred())
			images = append(images, captured(`image: "(.+)"`, rendered)...)
		}
		return images
	}

	BeforeEach(func(ctx SpecContext) {
		clone = GinkgoT().TempDir()
		copying := exec.CommandContext(ctx, "cp", "-R", "Makefile", "Dockerfile", ".dockerignore", "go.mod", "go.sum",
			"api", "charts", "cmd", "hack", "hub", "internal", "node", "proto", "spoke", clone)
		copying.Dir = theLab.Source
		Expect(copying.CombinedOutput()).To(BeEmpty())
		Expect(os.WriteFile(filepath.Join(clone, "docker"), []byte("#!/bin/sh\necho \"$@\"\n"), 0o700)).To(Succeed())
	})

	It("has the charts ask for new images after each change of the source, and only then", func(ctx SpecContext) {
		first := build(ctx)
		Expect(askedFor(ctx, nil)).To(ConsistOf(first))
		Expect(build(ctx)).To(Equal(first))

		Expect(os.WriteFile(filepath.Join(clone, "spoke", "fix.go"), []byte("package spoke\n"), 0o600)).To(Succeed())
		second := build(ctx)
		Expect(second).NotTo(ContainElement(BeElementOf(first)))
		Expect(askedFor(ctx, nil)).To(ConsistOf(second))
	})

	It("takes a tag of the user's own, which a value overrides", func(ctx SpecContext) {
		build(ctx, "IMAGE_TAG=mine")
		Expect(askedFor(ctx, lab.Values{"image.tag": "pinned"})).To(ConsistOf("hubward-hub:pinned", "hubward-spoke:pinned", "hubward-node:mine"))
	})
})
