import com.fasterxml.jackson.annotation.JsonAutoDetect.Visibility;
import com.fasterxml.jackson.annotation.PropertyAccessor;
import com.fasterxml.jackson.databind.ObjectMapper;
import com.google.protobuf.util.JsonFormat;
import org.apache.pulsar.functions.instance.go.GoInstanceConfig;
import org.apache.pulsar.functions.proto.Function;

/** Reads function details or a Go configuration with Pulsar's classes, which refuse an unknown field. */
public class Parse {
    public static void main(String[] args) throws Exception {
        if (args[0].equals("details")) {
            Function.FunctionDetails.Builder details = Function.FunctionDetails.newBuilder();
            JsonFormat.parser().merge(args[1], details);
            System.out.println(details.build());
            return;
        }
        GoInstanceConfig conf = new ObjectMapper()
                .setVisibility(PropertyAccessor.FIELD, Visibility.ANY)
                .readValue(args[1], GoInstanceConfig.class);
        System.out.println(Function.FunctionDetails.Runtime.forNumber(conf.getRuntime())
                + " " + Function.ProcessingGuarantees.forNumber(conf.getProcessingGuarantees())
                + " " + Function.SubscriptionType.forNumber(conf.getSubscriptionType())
                + " " + Function.SubscriptionPosition.forNumber(conf.getSubscriptionPosition())
                + " " + conf.getPulsarServiceURL() + " " + conf.getTlsTrustCertsFilePath());
    }
}
