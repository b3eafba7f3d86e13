"""What the Python tests share: throwaway clusters, their databases and slots, and waiting."""
