package kind

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"regexp"
	"strings"
)

// Images says where every image comes from. One that Docker has is not pulled,
// and the nodes pull none but through the tour's mirror.
type Images struct {
	Node, Registry, Busybox string

	// Pulsar and Prometheus may be unobtainable, which leaves a chapter out.
	Pulsar, Prometheus string

	// CertManagerRegistry replaces the one that cert-manager's chart names.
	CertManagerRegistry string

	// Hubward's are <Prefix>hubward-hub:<Tag>, and so on.
	Prefix, Tag string
}

// ImagesFromEnv returns the defaults, but for those that the environment replaces.
func ImagesFromEnv() Images {
	return Images{
		Node:                cmp.Or(os.Getenv("KIND_NODE_IMAGE"), "kindest/node:v1.34.3"),
		Registry:            cmp.Or(os.Getenv("REGISTRY_IMAGE"), "registry:2.8.3"),
		Busybox:             cmp.Or(os.Getenv("BUSYBOX_IMAGE"), "busybox:1.37"),
		Pulsar:              cmp.Or(os.Getenv("PULSAR_IMAGE"), "apachepulsar/pulsar:3.3.6"),
		Prometheus:          cmp.Or(os.Getenv("PROMETHEUS_IMAGE"), "prom/prometheus:v2.53.0"),
		CertManagerRegistry: os.Getenv("CERT_MANAGER_REGISTRY"),
		Prefix:              os.Getenv("IMAGE_PREFIX"),
		Tag:                 os.Getenv("IMAGE_TAG"),
	}
}

// The names under which the tour's manifests know these images, wherever they came from.
const (
	Busybox    = "hubward-demo/busybox:local"
	Pulsar     = "hubward-demo/pulsar:local"
	Prometheus = "hubward-demo/prometheus:local"
)

// The tags to which the tour upgrades a spoke. The first is the same build, and the second does not start.
const (
	NextTag   = "demo-next"
	BrokenTag = "demo-broken"
)

// mirrored is where the mirror has Busybox.
const mirrored = "demo/shell:v1"

var imageField = regexp.MustCompile(`(?m)^\s+image: "(.+)"$`)

func (i Images) hubward(program string) string { return i.tagged(program, i.Tag) }

func (i Images) tagged(program, tag string) string {
	return i.Prefix + "hubward-" + program + ":" + tag
}

// Has reports whether the nodes were given one of the optional images.
func (f *Fleet) Has(ctx context.Context, image string) bool {
	_, err := f.Shell(ctx, "docker image inspect "+quote(image))
	return err == nil
}

func (f *Fleet) gatherImages() {
	f.Chapter("Gather the images")
	for _, needed := range []struct{ image, variable string }{
		{f.images.hubward("hub"), "IMAGE_PREFIX"},
		{f.images.hubward("spoke"), "IMAGE_PREFIX"},
		{f.images.hubward("node"), "IMAGE_PREFIX"},
		{f.images.Node, "KIND_NODE_IMAGE"},
		{f.images.Registry, "REGISTRY_IMAGE"},
		{f.images.Busybox, "BUSYBOX_IMAGE"},
	} {
		f.Do(func(ctx context.Context) error { return f.obtain(ctx, needed.image, needed.variable) })
	}
	for _, image := range f.certManagerImages() {
		f.Do(func(ctx context.Context) error { return f.obtain(ctx, image, "CERT_MANAGER_REGISTRY") })
	}
	f.Quietly("docker tag " + quote(f.images.Busybox) + " " + Busybox)
	f.gatherOptional(f.images.Pulsar, Pulsar, "PULSAR_IMAGE")
	f.gatherOptional(f.images.Prometheus, Prometheus, "PROMETHEUS_IMAGE")
}

func (f *Fleet) gatherOptional(image, alias, variable string) {
	f.Do(func(ctx context.Context) error {
		command := "docker tag " + quote(image) + " " + alias
		if err := f.obtain(ctx, image, variable); err != nil {
			f.Say("  Going on without it: %v", err)
			if !f.Has(ctx, alias) {
				return nil
			}
			command = "docker image rm " + alias
		}
		_, err := f.Shell(ctx, command)
		return err
	})
}

func (f *Fleet) obtain(ctx context.Context, image, variable string) error {
	if f.Has(ctx, image) {
		f.Say("%s is here.", image)
		return nil
	}
	f.Say("Pulling %s.", image)
	if _, err := f.Shell(ctx, "docker pull "+quote(image)); err != nil {
		return fmt.Errorf("load %s into Docker, or set %s to use another: %w", image, variable, err)
	}
	return nil
}

// makeUpgrades returns the images with NextTag and BrokenTag.
func (f *Fleet) makeUpgrades() []string {
	spoke, agent, broken := f.images.tagged("spoke", NextTag), f.images.tagged("node", NextTag), f.images.tagged("spoke", BrokenTag)
	f.Quietly("docker tag " + quote(f.images.hubward("spoke")) + " " + quote(spoke))
	f.Quietly("docker tag " + quote(f.images.hubward("node")) + " " + quote(agent))
	dockerfile := "FROM " + spoke + "\nCOPY --from=" + Busybox + " /bin/false /hubward-spoke"
	f.Quietly("echo " + quote(dockerfile) + " | docker build --quiet --tag " + quote(broken) + " -")
	return []string{spoke, agent, broken}
}

func (f *Fleet) certManagerImages() (images []string) {
	for _, match := range imageField.FindAllStringSubmatch(f.Quietly("helm template "+f.certManagerRelease()), -1) {
		images = append(images, match[1])
	}
	return images
}

func (f *Fleet) loadImages() {
	f.Chapter("Load the images, and start a mirror")
	spoke := []string{f.images.hubward("spoke"), f.images.hubward("node"), Busybox}
	f.load(Hub, "", append(f.certManagerImages(), f.images.hubward("hub"), Busybox)...)
	f.load(Edge1, "", spoke...)
	f.load(Edge2, "", append(f.makeUpgrades(), spoke...)...)
	var workloads []string
	f.Do(func(ctx context.Context) error {
		for _, image := range []string{Pulsar, Prometheus} {
			if f.Has(ctx, image) {
				workloads = append(workloads, image)
			}
		}
		return nil
	})
	if len(workloads) > 0 {
		f.load(Edge1, Edge1.Node("worker")+","+Edge1.Node("worker2"), workloads...)
	}

	// Docker Desktop's daemon cannot reach a port that it was left to choose.
	address := "127.0.0.1:" + cmp.Or(os.Getenv("MIRROR_PORT"), "15001")
	f.Run("docker run --detach --name " + Mirror + " --network kind --publish " + quote(address+":5000") + " " + quote(f.images.Registry))
	pushed := quote(address + "/" + mirrored)
	f.Run("docker tag " + Busybox + " " + pushed)
	f.RunUntil("docker push --quiet "+pushed, mirrored)
	f.Quietly("docker image rm " + pushed)
}

// load gives images to some of a cluster's nodes, or to all.
func (f *Fleet) load(cluster Cluster, nodes string, images ...string) {
	const archive = Dir + "/images.tar"
	save := "docker save --output " + archive
	// kind cannot load an image that lists platforms whose layers it lacks, which
	// is what Docker's containerd store saves unless it is told the platform.
	if strings.Contains(f.Quietly("docker info --format {{.DriverStatus}}"), "io.containerd.snapshotter") {
		save += " --platform " + f.Quietly("docker version --format {{.Server.Os}}/{{.Server.Arch}}")
	}
	words := []string{save}
	for _, image := range images {
		words = append(words, quote(image))
	}
	load := "kind load image-archive " + archive + " --name " + cluster.kindName()
	if nodes != "" {
		load += " --nodes " + nodes
	}
	f.Run(strings.Join(words, " "))
	f.Run(load)
	f.Quietly("rm " + archive)
}
