package advice

import (
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/hubward/hubward/internal/savings"
)

// heapOptions match the ways to state a heap. Each captures the value, whose unit is bytes unless it names one.
var heapOptions = []struct {
	pattern *regexp.Regexp
	parse   func(value string) (bytes float64, ok bool)
}{
	{regexp.MustCompile(`(?:^|[\s"'=]|-J)(?:-Xm[xs]|-XX:(?:Max|Initial)HeapSize=)([^\s"',;]+)`), parseSize},
	{regexp.MustCompile(`-XX:(?:Max|Initial)RAM(?:Percentage|Fraction)=()`), parseSize},
	{regexp.MustCompile(`--max[-_]old[-_]space[-_]size[= ]([^\s"';]+)`), func(mib string) (float64, bool) { return parseSize(mib + "m") }},
	{regexp.MustCompile(`\b(?:GOMEMLIMIT|MAX_HEAP_SIZE)=([^\s"';]+)`), parseSize},
	{regexp.MustCompile(`\b(?:DOTNET|COMPlus)_GCHeapHardLimitPercent=()`), parseSize},
	{regexp.MustCompile(`\b(?:DOTNET|COMPlus)_GCHeapHardLimit=(?:0x)?([^\s"';]+)`), func(hex string) (float64, bool) {
		bytes, err := strconv.ParseUint(hex, 16, 64)
		return float64(bytes), err == nil
	}},
}

// optionsVariable matches the variables that hold a runtime's options, such as JAVA_TOOL_OPTIONS and KAFKA_HEAP_OPTS.
var optionsVariable = regexp.MustCompile(`(?:JAVA|JVM|HEAP|CATALINA|NODE)_(?:\w+_)?(?:OPTS|OPTIONS|ARGS)`)

// heapOf returns a container's Heap: the largest that Java's, Node.js's, Go's or .NET's options state.
func heapOf(c corev1.Container) (heap float64) {
	words := slices.Concat(c.Command, c.Args)
	var references []string
	for _, variable := range c.Env {
		switch from := variable.ValueFrom; {
		case from == nil:
			words, references = append(words, variable.Name+"="+variable.Value), append(references, "$("+variable.Name+")", variable.Value)
		case optionsVariable.MatchString(variable.Name), from.ResourceFieldRef != nil && strings.HasSuffix(from.ResourceFieldRef.Resource, ".memory"):
			return math.Inf(1)
		default:
			words = append(words, variable.Name+"=unknown")
		}
	}
	line := strings.NewReplacer(references...).Replace(strings.Join(words, " "))
	for _, option := range heapOptions {
		for _, match := range option.pattern.FindAllStringSubmatch(line, -1) {
			bytes, ok := option.parse(match[1])
			if !ok {
				return math.Inf(1)
			}
			heap = max(heap, bytes)
		}
	}
	return heap
}

var sizePattern = regexp.MustCompile(`^([0-9]+)([kmgt]?)i?b?$`)

// parseSize reads 512m, 2G or 900MiB. Java and Go both count in powers of two.
func parseSize(value string) (bytes float64, ok bool) {
	match := sizePattern.FindStringSubmatch(strings.ToLower(value))
	if match == nil {
		return 0, value == "off"
	}
	n, err := strconv.ParseFloat(match[1], 64)
	return n * map[string]float64{"": 1, "k": 1 << 10, "m": savings.MiB, "g": savings.GiB, "t": 1 << 40}[match[2]], err == nil
}
