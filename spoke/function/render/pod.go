package render

import (
	"cmp"
	"fmt"
	"maps"
	"path"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/intstr"

	spokev1 "github.com/hubward/hubward/api/spoke/v1alpha1"
	"github.com/hubward/hubward/internal/pulsar"
	"github.com/hubward/hubward/internal/settings"
)

// instancePod returns the pod that runs a function. It takes f apart.
func instancePod(f *spokev1.Function, allowed settings.Functions) (corev1.PodTemplateSpec, error) {
	s, template := &f.Spec, basePod(f, Selector(f.Name))
	pod := &template.Spec
	main, err := runner(s, mainContainerName(s), "", allowed)
	if err != nil {
		return template, err
	}
	if main.Command, err = instanceCommand(f); err != nil {
		return template, err
	}
	main.Ports = []corev1.ContainerPort{grpcPort, metricsPort}
	connect(pod, &main, "pulsar", &s.Pulsar, s.Pulsar.AuthConfig)
	addEnvironment(&main, s)
	addProbes(&main, s)
	mountLogConfig(pod, &main, codeOf(s))
	mountCryptoSecrets(pod, &main, s)

	for _, c := range s.Pod.InitContainers {
		pod.InitContainers = append(pod.InitContainers, userContainer(c))
	}
	if code := codeOf(s); code.location != "" {
		downloader, _ := runner(s, "downloader", s.DownloaderImage, allowed) // main has shown that there is an image.
		downloader.Command = shell("sh", adminScript+downloadScript, code.location, code.file)
		service := cmp.Or(s.PulsarPackageService, &s.Pulsar)
		connect(pod, &downloader, "packages", service, service.AuthConfig)
		main.VolumeMounts = append(main.VolumeMounts, mount(pod, &downloader, "download", downloadDir, corev1.VolumeSource{EmptyDir: &corev1.EmptyDirVolumeSource{}}))
		pod.InitContainers = append(pod.InitContainers, downloader)
	}
	if pulsar.NeedsSubscribing(s) {
		pod.InitContainers = append(pod.InitContainers, subscriber(f, &main))
	}
	pod.Containers = []corev1.Container{main}
	for _, c := range s.Pod.Sidecars {
		pod.Containers = append(pod.Containers, userContainer(c))
	}

	if !s.Pod.DisableDefaultAffinity {
		spread(pod, Selector(f.Name))
	}
	template.Annotations = labels.Merge(labels.Set{"prometheus.io/scrape": "true", "prometheus.io/port": fmt.Sprint(metricsPort.ContainerPort)}, template.Annotations)
	return template, nil
}

// basePod has what a function's pods share with its clean-up's.
func basePod(f *spokev1.Function, own labels.Set) corev1.PodTemplateSpec {
	p := &f.Spec.Pod
	template := corev1.PodTemplateSpec{
		ObjectMeta: metav1.ObjectMeta{Labels: labels.Merge(p.Labels, labels.Merge(Labels(f.Name), own)), Annotations: p.Annotations},
		Spec: corev1.PodSpec{
			NodeSelector: p.NodeSelector, Affinity: p.Affinity, Tolerations: p.Tolerations,
			ImagePullSecrets: p.ImagePullSecrets, TerminationGracePeriodSeconds: p.TerminationGracePeriodSeconds,
			SecurityContext:              restrictPod(p.SecurityContext),
			ServiceAccountName:           p.ServiceAccountName,
			AutomountServiceAccountToken: new(p.ServiceAccountName != ""),
			// A Service named like one of the runtime's variables would set it.
			EnableServiceLinks: new(false),
		},
	}
	for _, v := range p.Volumes {
		template.Spec.Volumes = append(template.Spec.Volumes, corev1.Volume{Name: v.Name, VolumeSource: corev1.VolumeSource{
			EmptyDir: v.EmptyDir, Secret: v.Secret, ConfigMap: v.ConfigMap, DownwardAPI: v.DownwardAPI,
			PersistentVolumeClaim: v.PersistentVolumeClaim, HostPath: v.HostPath,
		}})
	}
	return template
}

func mainContainerName(s *spokev1.FunctionSpec) string {
	switch {
	case s.Source != nil:
		return "pulsar-source"
	case s.Sink != nil:
		return "pulsar-sink"
	default:
		return "pulsar-function"
	}
}

// runner returns a container of the given image, or else the function's. All
// have the function's resources, since a quota refuses a container with none.
func runner(s *spokev1.FunctionSpec, name, image string, allowed settings.Functions) (corev1.Container, error) {
	code := codeOf(s)
	fallback := map[string]string{"JAVA": allowed.Images.Java, "PYTHON": allowed.Images.Python, "GO": allowed.Images.Golang}[code.runtime]
	if image = cmp.Or(image, s.Image, fallback); image == "" {
		return corev1.Container{}, fmt.Errorf("set image, since the spoke chart has no functions.images.%s", code.field)
	}
	return corev1.Container{
		Name: name, Image: image, ImagePullPolicy: cmp.Or(s.ImagePullPolicy, corev1.PullIfNotPresent),
		Resources: s.Resources, SecurityContext: restrictContainer(nil),
		Env: slices.Clone(s.Pod.Env), VolumeMounts: slices.Clone(s.VolumeMounts),
	}, nil
}

// addEnvironment puts the pod's name and the secrets first, so that pod.env can
// refer to them.
func addEnvironment(c *corev1.Container, s *spokev1.FunctionSpec) {
	env := []corev1.EnvVar{{Name: "POD_NAME", ValueFrom: &corev1.EnvVarSource{FieldRef: &corev1.ObjectFieldSelector{FieldPath: "metadata.name"}}}}
	for _, name := range slices.Sorted(maps.Keys(s.SecretsMap)) {
		if secret := s.SecretsMap[name]; secret != nil {
			env = append(env, corev1.EnvVar{Name: name, ValueFrom: &corev1.EnvVarSource{
				SecretKeyRef: &corev1.SecretKeySelector{LocalObjectReference: local(secret.Path), Key: secret.Key},
			}})
		}
	}
	if s.Golang != nil && s.Golang.Log.Level != "" {
		env = append(env, corev1.EnvVar{Name: "LOGGING_LEVEL", Value: codeOf(s).logLevel()})
	}
	c.Env = append(env, c.Env...)
}

// subscriber returns a container that creates the subscriptions at the earliest message.
// It has the image and the connection of the function's own.
func subscriber(f *spokev1.Function, main *corev1.Container) corev1.Container {
	c := main.DeepCopy()
	c.Name, c.Ports, c.ReadinessProbe, c.LivenessProbe, c.StartupProbe = "hubward-subscriber", nil, nil, nil, nil
	topics := slices.Sorted(maps.Keys(consumers(f.Spec.Input)))
	c.Command = shell("sh", adminScript+subscribeScript, append([]string{subscriptionName(f)}, topics...)...)

	// A Go function may need far less memory than pulsar-admin's JVM.
	if limit := c.Resources.Limits.Memory(); !limit.IsZero() && limit.Cmp(adminMemory) < 0 {
		if c.Resources.Requests.Memory().Equal(*limit) {
			c.Resources.Requests[corev1.ResourceMemory] = adminMemory
		}
		c.Resources.Limits[corev1.ResourceMemory] = adminMemory
	}
	return *c
}

// adminMemory is enough for pulsar-admin.
var adminMemory = resource.MustParse("384Mi")

// addProbes has a pod be ready once it has subscribed. Python and Go open their metrics
// port after that. Java opens it before, and closes it when the function has ended, which
// a thread of the user's code may outlive.
func addProbes(c *corev1.Container, s *spokev1.FunctionSpec) {
	port := intstr.FromString(metricsPort.Name)
	c.StartupProbe = s.Pod.StartupProbe
	c.ReadinessProbe = &corev1.Probe{PeriodSeconds: 5, SuccessThreshold: 2, ProbeHandler: corev1.ProbeHandler{TCPSocket: &corev1.TCPSocketAction{Port: port}}}
	if reportsSubscription(s) {
		check := func(script string) corev1.ProbeHandler {
			return corev1.ProbeHandler{Exec: &corev1.ExecAction{Command: shell("bash", script, subscribedFile, fmt.Sprint(metricsPort.ContainerPort))}}
		}
		c.ReadinessProbe.ProbeHandler, c.ReadinessProbe.TimeoutSeconds = check(`[ -e "$1" ] && : <"/dev/tcp/127.0.0.1/$2"`), 5
		c.LivenessProbe = &corev1.Probe{ProbeHandler: check(`[ ! -s "$1" ] || : <"/dev/tcp/127.0.0.1/$2"`), PeriodSeconds: 15, TimeoutSeconds: 15, FailureThreshold: 4}
	}
	if l := s.Pod.Liveness; l != nil {
		c.LivenessProbe = nil
		if l.PeriodSeconds > 0 {
			c.LivenessProbe = &corev1.Probe{
				ProbeHandler:  corev1.ProbeHandler{HTTPGet: &corev1.HTTPGetAction{Path: "/metrics", Port: port}},
				PeriodSeconds: l.PeriodSeconds, TimeoutSeconds: l.PeriodSeconds, InitialDelaySeconds: l.InitialDelaySeconds, FailureThreshold: l.FailureThreshold,
			}
		}
	}
}

func mountLogConfig(pod *corev1.PodSpec, c *corev1.Container, code code) {
	if config := code.log.LogConfig; config != nil && code.runtime != "GO" {
		mount(pod, c, "logging", logConfigDir, corev1.VolumeSource{ConfigMap: &corev1.ConfigMapVolumeSource{
			LocalObjectReference: local(config.Name), Items: []corev1.KeyToPath{{Key: config.Key, Path: code.logConfigFile()}},
		}})
	}
}

// mountCryptoSecrets makes one volume for each folder, which keys may share.
func mountCryptoSecrets(pod *corev1.PodSpec, c *corev1.Container, s *spokev1.FunctionSpec) {
	var secrets []spokev1.CryptoSecret
	add := func(crypto *spokev1.CryptoConfig) {
		if crypto != nil {
			secrets = append(secrets, crypto.CryptoSecrets...)
		}
	}
	if s.Input != nil {
		for _, topic := range slices.Sorted(maps.Keys(s.Input.SourceSpecs)) {
			add(s.Input.SourceSpecs[topic].CryptoConfig)
		}
	}
	if s.Output != nil && s.Output.ProducerConf != nil {
		add(s.Output.ProducerConf.CryptoConfig)
	}

	folders := map[string][]corev1.VolumeProjection{}
	for i, secret := range secrets {
		if dir := path.Clean(secret.AsVolume); slices.Index(secrets, secret) == i {
			folders[dir] = append(folders[dir], corev1.VolumeProjection{Secret: &corev1.SecretProjection{
				LocalObjectReference: local(secret.SecretName), Items: []corev1.KeyToPath{{Key: secret.SecretKey, Path: secret.SecretKey}},
			}})
		}
	}
	for i, dir := range slices.Sorted(maps.Keys(folders)) {
		mount(pod, c, fmt.Sprint("crypto-", i), dir, corev1.VolumeSource{Projected: &corev1.ProjectedVolumeSource{Sources: folders[dir]}})
	}
}

func userContainer(c spokev1.FunctionContainer) corev1.Container {
	return corev1.Container{
		Name: c.Name, Image: c.Image, ImagePullPolicy: c.ImagePullPolicy, Command: c.Command, Args: c.Args, WorkingDir: c.WorkingDir,
		Ports: c.Ports, Env: c.Env, EnvFrom: c.EnvFrom, Resources: c.Resources, VolumeMounts: c.VolumeMounts,
		SecurityContext: restrictContainer(c.SecurityContext),
	}
}

// spread has the pods prefer different nodes.
func spread(pod *corev1.PodSpec, selector labels.Set) {
	pod.Affinity = cmp.Or(pod.Affinity, &corev1.Affinity{})
	apart := cmp.Or(pod.Affinity.PodAntiAffinity, &corev1.PodAntiAffinity{})
	apart.PreferredDuringSchedulingIgnoredDuringExecution = append(apart.PreferredDuringSchedulingIgnoredDuringExecution, corev1.WeightedPodAffinityTerm{
		Weight:          100,
		PodAffinityTerm: corev1.PodAffinityTerm{LabelSelector: &metav1.LabelSelector{MatchLabels: selector}, TopologyKey: corev1.LabelHostname},
	})
	pod.Affinity.PodAntiAffinity = apart
}
