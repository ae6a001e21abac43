package tuning

import (
	"os"
	"strings"
	"testing"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/hubward/hubward/api/reasons"
	spokev1 "github.com/hubward/hubward/api/spoke/v1alpha1"
	"github.com/hubward/hubward/node/task"
)

const (
	overcommit    = "proc/sys/vm/overcommit_memory"
	kubeadmConfig = "var/lib/kubelet/config.yaml"
	protect       = "protectKernelDefaults: true"
)

// runKubelet simulates a process.
func (n *node) runKubelet(args string) {
	n.set("proc/7/stat", "7 (kubelet) S"+strings.Repeat(" 0", 20))
	n.Expect(os.WriteFile(n.path("proc/7/cmdline"), []byte(strings.ReplaceAll("kubelet "+args, " ", "\x00")), 0o600)).To(Succeed())
	n.Expect(os.Symlink(n.path(""), n.path("proc/7/root"))).To(Succeed())
}

func TestAKubeletThatProtectsTheKernelsDefaultsKeepsThem(t *testing.T) {
	type files = map[string]string
	for name, c := range map[string]struct {
		args  string
		files files
		why   string
	}{
		"no kubelet":              {},
		"the default":             {args: "--config /k", files: files{"k": "kind: KubeletConfiguration", kubeadmConfig: protect}},
		"a flag":                  {args: "--protect-kernel-defaults --v=2", why: "it runs with --protect-kernel-defaults"},
		"a flag beats the file":   {args: "--config=/k --protect-kernel-defaults=false", files: files{"k": protect}},
		"a file":                  {args: "--config=/k", files: files{"k": `{"protectKernelDefaults": true}`}, why: "/k has protectKernelDefaults"},
		"a drop-in":               {args: "--config-dir /d", files: files{"d/sub/1.conf": protect, "d/z.conf": "maxPods: 9"}, why: "/d/sub/1.conf has"},
		"a later drop-in":         {args: "--config=/k --config-dir=/d", files: files{"k": protect, "d/1.conf": "protectKernelDefaults: false", "d/2.old": protect}},
		"a file that is gone":     {args: "--config=/k", why: "/k cannot be read"},
		"EKS's, restarting":       {files: files{"etc/kubernetes/kubelet/config.json": `{"protectKernelDefaults": true}`}, why: "config.json has"},
		"AKS's, restarting":       {files: files{"etc/default/kubelet": "KUBELET_FLAGS=--v=2 --protect-kernel-defaults=true --max-pods=9"}, why: "/etc/default/kubelet has"},
		"OpenShift's, restarting": {files: files{"etc/kubernetes/kubelet.conf": protect}, why: "kubelet.conf has"},
		"kubeadm's kubeconfig":    {files: files{"etc/kubernetes/kubelet.conf": "kind: Config"}},
		"RKE2's, restarting":      {files: files{"etc/rancher/rke2/config.yaml.d/50.yaml": "protect-kernel-defaults: true"}, why: "50.yaml has"},
		"k3s's configuration":     {files: files{"etc/rancher/k3s/config.yaml": "protect-kernel-defaults: true"}, why: "config.yaml has"},
		"k3s's unit":              {files: files{"etc/systemd/system/k3s-agent.service": "\t'--protect-kernel-defaults' \\"}, why: "k3s-agent.service has"},
		"k3s without":             {files: files{"etc/rancher/k3s/config.yaml": "# protect-kernel-defaults: true\nprotect-kernel-defaults: false"}},
	} {
		t.Run(name, func(t *testing.T) {
			n := newNode(t)
			n.set(overcommit, "1")
			for file, data := range c.files {
				n.set(file, data)
			}
			if c.args != "" {
				n.runKubelet(c.args)
			}
			want, value := beReady(""), "2"
			if c.why != "" {
				want, value = And(beFailed(reasons.KubeletProtected, "vm.overcommit_memory is not set to 2"), beFailed(reasons.KubeletProtected, c.why)), "1"
			}
			n.Expect(n.result(sysctls("a", "vm.overcommit_memory=2", "vm.swappiness=1"))).To(want)
			n.Expect([]string{n.get(overcommit), n.get(swappiness)}).To(Equal([]string{value, "1"}))
		})
	}
}

func TestAKubeletKeepsItsProtectionWhileItRestarts(t *testing.T) {
	n := newNode(t)
	k := &kubelet{root: n.task.options.Root}
	n.runKubelet("--protect-kernel-defaults")
	n.Expect(k.findProtection()).NotTo(BeEmpty())

	n.Expect(os.RemoveAll(n.path("proc/7"))).To(Succeed())
	n.Expect(k.findProtection()).NotTo(BeEmpty())

	n.runKubelet("--v=2")
	n.Expect(k.findProtection()).To(BeEmpty(), "it has come back without the flag")
}

func TestNoSpellingGetsPastTheKubeletsProtection(t *testing.T) {
	n := newNode(t)
	for file, value := range map[string]string{kubeadmConfig: protect, overcommit: "1", "proc/sys/kernel/panic": "10", "sys/module/kernel/parameters/panic": "10"} {
		n.set(file, value)
	}
	for _, data := range []string{"[sysctl]\nvm.overcommit_m*=0", "[sysctl]\nkernel/panic=>11", "[sysfs]\n/sys/module/kernel/parameters/panic=0"} {
		n.Expect(n.result(withProfile(data))).To(beFailed(reasons.KubeletProtected, "would not start again"), data)
	}
	n.Expect(n.result(withProfile("[sysctl]\nvm.overcommit_memory=1\nkernel.panic=>5"))).To(beReady(""))
}

func TestTheKubeletsValueReturnsAndStays(t *testing.T) {
	n := newNode(t)
	n.set(overcommit, "1")
	n.sync(sysctls("a", "vm.overcommit_memory=2"))
	n.set(kubeadmConfig, protect)
	n.restart()
	n.Expect(n.result(sysctls("a", "vm.overcommit_memory=2"))).To(beFailed(reasons.KubeletProtected, "vm.overcommit_memory"))
	n.Expect(n.get(overcommit)).To(Equal("1"))

	n.set(overcommit, "0")
	n.sync(sysctls("a", "vm.overcommit_memory=1"))
	n.sync()
	n.Expect(n.get(overcommit)).To(Equal("1"), "the original would stop the kubelet")
}

func awaitTheKubelet(message string) OmegaMatcher {
	return And(HaveField("State", spokev1.StateProgressing), HaveField("Reason", reasons.KubeletRestartRequired), HaveField("Message", ContainSubstring(message)))
}

func TestHugePagesAreReadyOnceTheNodeOffersThem(t *testing.T) {
	const gigabytePages = "sys/kernel/mm/hugepages/hugepages-1048576kB/nr_hugepages"
	for name, c := range map[string]struct {
		entry                 task.Entry
		meminfo, size, amount string
	}{
		"the sysctl":           {sysctls("profile", "vm.nr_hugepages=16"), "Hugepagesize:    2048 kB", "hugepages-2Mi", "32Mi"},
		"another default size": {sysctls("profile", "vm.nr_hugepages=16"), "Hugepagesize: 524288 kB", "hugepages-512Mi", "8Gi"},
		"sysfs":                {withProfile("[sysfs]\n/" + gigabytePages + "=2"), "Hugepagesize:    2048 kB", "hugepages-1Gi", "2Gi"},
	} {
		t.Run(name, func(t *testing.T) {
			n := newNode(t)
			n.set("proc/meminfo", c.meminfo)
			n.set("proc/sys/vm/nr_hugepages", "0")
			n.set(gigabytePages, "0")
			n.Expect(n.result(c.entry)).To(awaitTheKubelet("the kernel has " + c.amount + " of " + c.size + ", and the Node offers 0"))
			n.Expect(n.sync().Results).To(BeEmpty(), "pages that were never offered go at once")

			n.info.HugePages = corev1.ResourceList{corev1.ResourceName(c.size): resource.MustParse(c.amount)}
			n.Expect(n.result(c.entry)).To(beReady(""))

			for range 2 {
				n.Expect(n.sync().Results).To(HaveKeyWithValue("profile", awaitTheKubelet("the kernel has 0 of "+c.size)))
				n.restart()
			}
			n.info.HugePages = nil
			n.Expect(n.sync().Results).To(BeEmpty())
			n.Expect(n.path(recordFile)).NotTo(BeAnExistingFile())
		})
	}
}
