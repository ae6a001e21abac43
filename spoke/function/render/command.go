package render

import (
	"cmp"
	_ "embed"
	"fmt"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"

	spokev1 "github.com/hubward/hubward/api/spoke/v1alpha1"
)

var (
	//go:embed scripts/instance.sh
	instanceScript string
	//go:embed scripts/python.sh
	pythonScript string
	//go:embed scripts/secret.sh
	secretScript string
	//go:embed scripts/launcher.py
	pythonLauncher string
	//go:embed scripts/java.sh
	javaScript string
	//go:embed scripts/subscribe.sh
	subscribeScript string
	//go:embed scripts/golang.sh
	golangScript string
	//go:embed scripts/admin.sh
	adminScript string
	//go:embed scripts/download.sh
	downloadScript string
	//go:embed scripts/cleanup.sh
	cleanupScript string
)

const (
	downloadDir  = "/pulsar/download"
	logConfigDir = "/etc/pulsar-logging"

	// subscribedFile is in the one folder that every container can write to.
	subscribedFile = "/dev/shm/hubward-subscribed"
	// reportClasses has the JVM name each class that it initializes, to java.sh.
	reportClasses = "-Xlog:class+init:file=/dev/fd/3::filecount=0"

	javaMainClass = "org.apache.pulsar.functions.instance.JavaInstanceMain"

	functionVersion   = "0"
	maxBufferedTuples = 100

	// maxArgument is what Linux lets one argument hold.
	maxArgument = 128<<10 - 1
)

// code is what the three runtimes have in common.
type code struct {
	runtime, field string
	file, location string
	log            spokev1.RuntimeLog
}

func codeOf(s *spokev1.FunctionSpec) (c code) {
	switch {
	case s.Java != nil:
		c = code{"JAVA", "java", s.Java.Jar, s.Java.JarLocation, s.Java.Log}
	case s.Python != nil:
		c = code{"PYTHON", "python", s.Python.Py, s.Python.PyLocation, s.Python.Log}
	case s.Golang != nil:
		c = code{"GO", "golang", s.Golang.Go, s.Golang.GoLocation, s.Golang.Log}
	}
	if c.location != "" {
		c.file = path.Join(downloadDir, path.Base(c.file))
	}
	return c
}

// logConfigFile has the extension by which Log4j picks a parser.
func (c code) logConfigFile() string {
	if c.runtime == "PYTHON" {
		return "logging.ini"
	}
	return "log4j2." + cmp.Or(c.log.JavaLog4JConfigFileType, "xml")
}

// nearestLevels has the log levels that a runtime lacks.
var nearestLevels = map[string]map[string]string{
	"JAVA":   {"panic": "fatal"},
	"PYTHON": {"all": "debug", "trace": "debug", "panic": "fatal", "off": "fatal"},
	"GO":     {"all": "trace", "off": "panic"},
}

func (c code) logLevel() string {
	return cmp.Or(nearestLevels[c.runtime][c.log.Level], c.log.Level, "info")
}

// instanceCommand returns the command of the function's own container.
func instanceCommand(f *spokev1.Function) ([]string, error) {
	details, err := describe(f)
	if err != nil {
		return nil, err
	}
	var args []string
	script, c := instanceScript, codeOf(&f.Spec)
	switch c.runtime {
	case "JAVA":
		args = slices.Concat(javaArgs(&f.Spec, c), commonArgs(f, details))
		if reportsSubscription(&f.Spec) {
			script, args = javaScript+script, append([]string{subscribedFile, reportClasses}, args...)
		}
	case "PYTHON":
		args = slices.Concat(pythonArgs(&f.Spec, c), commonArgs(f, details))
		if script = secretScript + script; c.log.LogConfig == nil {
			script = pythonScript + script
		}
	default:
		if !strings.Contains(c.file, "/") {
			c.file = "./" + c.file
		}
		script, args = golangScript, []string{c.file, encode(goConfOf(f, details))}
	}
	if i := slices.IndexFunc(args, func(arg string) bool { return len(arg) > maxArgument }); i >= 0 {
		return nil, fmt.Errorf("the runtime's configuration takes %d bytes, and Linux passes at most %d; move some of it to a ConfigMap in pod.volumes", len(args[i]), maxArgument)
	}
	return shell("bash", script, args...), nil
}

// reportsSubscription is true of Pulsar's own Java runtime, whose classes java.sh knows.
func reportsSubscription(s *spokev1.FunctionSpec) bool {
	return s.Java != nil && cmp.Or(s.Java.EntryClass, javaMainClass) == javaMainClass
}

func javaArgs(s *spokev1.FunctionSpec, c code) []string {
	classPath := cmp.Or(s.Java.InstancePath, "/pulsar/instances/java-instance.jar")
	if c.log.JavaLog4JConfigFileType == "yaml" {
		classPath += ":/pulsar/instances/deps/*" // The runner images keep the YAML parser there.
	}
	if dir := s.Java.ExtraDependenciesDir; dir != "" {
		classPath += ":" + path.Join(dir, "*")
	}
	args := []string{
		"java", "-cp", classPath, "-Dpulsar.functions.instance.classpath=/pulsar/lib/*",
		"-Dpulsar.allocator.exit_on_oom=true", "-XX:+ExitOnOutOfMemoryError", "-XX:MaxRAMPercentage=70",
		"-Dpulsar.function.log.dir=logs/functions", "-Dpulsar.function.log.file=function", "-Dpulsar.log.level=" + c.logLevel(),
	}
	if limit := s.Resources.Limits.Memory(); !limit.IsZero() {
		args = append(args, fmt.Sprint("-XX:MaxDirectMemorySize=", limit.Value()/5))
	}
	switch {
	case c.log.LogConfig != nil:
		args = append(args, "-Dlog4j.configurationFile="+path.Join(logConfigDir, c.logConfigFile()))
	case slices.Contains([]string{"all", "trace", "debug"}, c.log.Level):
		// Pulsar's own file goes no lower than info, but Log4j's default does.
		args = append(args, "-Dorg.apache.logging.log4j.level="+c.log.Level)
	default:
		args = append(args, "-Dlog4j.configurationFile=kubernetes_instance_log4j2.xml")
	}
	args = slices.Concat(args, strings.Fields(s.RuntimeFlags), s.Java.JavaOpts)
	if reportsSubscription(s) {
		args = append(args, reportClasses) // After the user's options, which may have -Xlog:disable.
	}

	args = append(args, cmp.Or(s.Java.EntryClass, javaMainClass), "--jar", c.file)
	if len(s.SecretsMap) > 0 {
		args = append(args, "--secrets_provider", "org.apache.pulsar.functions.secretsprovider.EnvironmentBasedSecretsProvider")
	}
	if state := s.StatefulConfig; state != nil && state.Pulsar.JavaProvider != nil {
		args = append(args, "--state_storage_impl_class", state.Pulsar.JavaProvider.ClassName)
	}
	if s.MaxPendingAsyncRequests != nil {
		args = append(args, "--pending_async_requests", fmt.Sprint(*s.MaxPendingAsyncRequests))
	}
	return args
}

func pythonArgs(s *spokev1.FunctionSpec, c code) []string {
	args := slices.Concat([]string{"python"}, strings.Fields(s.RuntimeFlags), []string{
		"-c", pythonLauncher, "/pulsar/instances/python-instance/python_instance_main.py", "--py", c.file, "--install_usercode_dependencies", "true",
		"--logging_directory", "logs/functions", "--logging_file", "function",
	})
	if c.log.LogConfig != nil {
		args = append(args, "--logging_config_file", path.Join(logConfigDir, c.logConfigFile()))
	}
	if c.log.Level != "" {
		args = append(args, "--logging_level", c.logLevel())
	}
	if len(s.SecretsMap) > 0 {
		args = append(args, "--secrets_provider", "secretsprovider.EnvironmentBasedSecretsProvider")
	}
	return args
}

// commonArgs are those of both Java and Python.
func commonArgs(f *spokev1.Function, details functionDetails) []string {
	args := []string{
		"--function_details", encode(details), "--function_id", Name(f.Name), "--function_version", functionVersion,
		"--cluster_name", identify(f).cluster, "--max_buffered_tuples", strconv.Itoa(maxBufferedTuples),
		"--port", fmt.Sprint(grpcPort.ContainerPort), "--metrics_port", fmt.Sprint(metricsPort.ContainerPort),
		// Otherwise the runtime exits when no worker calls on it.
		"--expected_healthcheck_interval", "0",
	}
	if state := f.Spec.StatefulConfig; state != nil {
		args = append(args, "--state_storage_serviceurl", state.Pulsar.ServiceURL)
	}
	return args
}

// shell returns a container's command that runs a script with arguments.
func shell(program, script string, args ...string) []string {
	command := slices.Concat([]string{program, "-c", script, "function"}, args)
	for i := range command {
		command[i] = literal(command[i])
	}
	return command
}

// expandable matches the dollar signs that the kubelet would not leave as they
// are. It garbles a character beyond ASCII that follows one.
var expandable = regexp.MustCompile(`\$+(\(|[^[:ascii:]])|\$\$+`)

// literal escapes text for a container's command or environment.
func literal(text string) string {
	return expandable.ReplaceAllStringFunc(text, func(match string) string { return strings.ReplaceAll(match, "$", "$$") })
}
