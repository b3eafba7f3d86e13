import io.debezium.engine.ChangeEvent;
import io.debezium.engine.DebeziumEngine;
import io.debezium.engine.format.Json;
import io.debezium.engine.spi.OffsetCommitPolicy;
import java.io.IOException;
import java.util.Properties;

/** Runs the embedded engine until input ends, printing its events. Arguments are NAME=VALUE. */
public final class PrintEvents {
  public static void main(String[] settings) throws IOException, InterruptedException {
    var properties = new Properties();
    for (String setting : settings) {
      String[] parts = setting.split("=", 2);
      properties.setProperty(parts[0], parts[1]);
    }

    var builder = DebeziumEngine.create(Json.class).using(properties);
    builder.using(OffsetCommitPolicy.always()).using(PrintEvents::exitIfFailed);
    var engine = builder.notifying(PrintEvents::print).build();
    var thread = new Thread(engine);
    thread.start();
    System.in.readAllBytes();
    engine.close();
    thread.join();
  }

  private static void print(ChangeEvent<String, String> event) {
    var line = "{\"topic\":\"%s\",\"key\":%s,\"value\":%s}";
    System.out.println(line.formatted(event.destination(), event.key(), event.value()));
  }

  private static void exitIfFailed(boolean success, String message, Throwable error) {
    if (success) return;
    System.err.println(message);
    if (error != null) error.printStackTrace();
    System.exit(1);
  }
}
