import io.debezium.embedded.async.ConvertingAsyncEngineBuilderFactory;
import io.debezium.engine.ChangeEvent;
import io.debezium.engine.DebeziumEngine;
import io.debezium.engine.format.Json;
import io.debezium.engine.format.KeyValueHeaderChangeEventFormat;
import java.io.IOException;
import java.util.List;
import java.util.Properties;
import java.util.stream.Collectors;

/**
 * Runs the embedded engine until input ends. Arguments are NAME=VALUE. It prints each event, or
 * with count=N only the rate of the second half of the first N, when the JVM is warm. It
 * acknowledges none.
 */
public final class RunEngine {
  private static long seen;
  private static long untimed;
  private static long start;

  public static void main(String[] settings) throws IOException {
    var properties = new Properties();
    for (String setting : settings) {
      String[] parts = setting.split("=", 2);
      properties.setProperty(parts[0], parts[1]);
    }
    long count = Long.parseLong(properties.getProperty("count", "0"));

    var format = KeyValueHeaderChangeEventFormat.of(Json.class, Json.class, Json.class);
    var builder =
        DebeziumEngine.create(format, ConvertingAsyncEngineBuilderFactory.class.getName());
    builder.using(properties).using(RunEngine::exitIfFailed);
    builder.notifying((events, committer) -> {
      if (count == 0)
        events.forEach(RunEngine::print);
      else
        time(events, count);
    });
    new Thread(builder.build()).start();
    System.in.readAllBytes();
    Runtime.getRuntime().halt(0);
  }

  private static void print(ChangeEvent<String, String> event) {
    String headers = event.<String>headers()
                         .stream()
                         .map(header -> "\"%s\":%s".formatted(header.getKey(), header.getValue()))
                         .collect(Collectors.joining(","));
    var line = "{\"topic\":\"%s\",\"key\":%s,\"value\":%s,\"headers\":{%s}}";
    System.out.println(line.formatted(event.destination(), event.key(), event.value(), headers));
  }

  private static void time(List<ChangeEvent<String, String>> events, long count) {
    if (events.isEmpty() || seen >= count) return;
    if (start == 0 && seen + events.size() > count / 2) {
      start = System.nanoTime();
      untimed = seen + events.size();
    }
    seen += events.size();
    if (seen >= count) System.out.println((seen - untimed) * 1e9 / (System.nanoTime() - start));
  }

  private static void exitIfFailed(boolean success, String message, Throwable error) {
    if (success) return;
    System.err.println(message);
    if (error != null) error.printStackTrace();
    Runtime.getRuntime().halt(1);
  }
}
